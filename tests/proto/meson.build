foreach name : ['channel', 'codec', 'message', 'os', 'shared', 'supply', 'table', 'view']
  test(
    'proto_' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      link_args: name == 'channel' ? ['-Wl,--wrap=sendmsg'] : [],
      dependencies: [proto, support],
    ),
    env: test_env,
    suite: 'proto',
  )
endforeach
