/* `corelane complete`: the words that could come next, for the shells' completion scripts. It
 * prints nothing where a file name is due. No help lists it. */
#pragma once

#include "command.h"

extern const struct command command_complete;
