#include "server.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "output.h"
#include "path.h"
#include "text.h"

/* Anyone can make a folder of this name first, so it is checked whoever made it. */
static char *path_in_private_folder(bool makes_folder) {
    char *folder = text_format("%s/corelane-%u", path_temporary_folder(), (unsigned)geteuid());
    char *path = NULL;
    struct stat info;
    if (makes_folder && mkdir(folder, 0700) != 0 && errno != EEXIST)
        print_error("cannot make %s: %s", folder, strerror(errno));
    else if (lstat(folder, &info) == 0 &&
             (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() || (info.st_mode & 077)))
        print_error("%s is not a folder that only you can enter; name a path with --socket",
                    folder);
    else
        path = path_join(folder, "socket");
    free(folder);
    return path;
}

char *server_socket_path(const struct arguments *arguments, bool makes_folder) {
    const char *named = arguments_value(arguments, "socket"), *runtime = getenv("XDG_RUNTIME_DIR");
    if (!named)
        named = getenv("CORELANE_SOCKET");
    char *path = named && named[0]       ? text_copy(named)
                 : runtime && runtime[0] ? path_join(runtime, "corelane.socket")
                                         : path_in_private_folder(makes_folder);
    if (!path || path[0] == '/')
        return path;
    char *current = path_current(), *absolute = path_join(current, path);
    free(current);
    free(path);
    return absolute;
}
