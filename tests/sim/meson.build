world = static_library(
  'world',
  files(
    'clients.c', 'grants.c', 'groups.c', 'pages.c', 'policy.c', 'programs.c', 'workers.c', 'world.c',
  ),
  dependencies: [core, support],
)
foreach name : ['seeds', 'policy', 'budget', 'grants', 'python']
  test(
    'sim_' + name,
    executable(
      'test_' + name,
      'test_' + name + '.c',
      link_with: world,
      dependencies: [core, support],
    ),
    env: test_env,
    suite: 'sim',
    timeout: 120,
  )
endforeach
