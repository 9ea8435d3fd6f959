foreach name : ['delivery', 'cache', 'items', 'late_rank', 'pushed']
  test(
    'loader_' + name,
    executable(
      'test_loader_' + name,
      ['test_' + name + '.c', 'feed.c'],
      dependencies: [corelane, support, jansson],
    ),
    env: test_env,
    suite: 'loader',
    timeout: 120,
  )
endforeach
