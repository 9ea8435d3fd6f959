# `doctor --python` carries its probe as a string, so it works wherever the command is copied.
probe = fs.read('doctor/probe.py').replace('\\', '\\\\').replace('"', '\\"').replace('\n', '\\n')
configure_file(output: 'probe_source.h', configuration: {'PROBE_SOURCE': '"' + probe + '"'})

cli_sources += files(
  'doctor/blas.c',
  'doctor/compare.c',
  'doctor/doctor.c',
  'doctor/facts.c',
  'doctor/finding.c',
  'doctor/judge.c',
  'doctor/judge_python.c',
  'doctor/loader_run.c',
  'doctor/peak.c',
  'doctor/print.c',
  'doctor/python.c',
  'doctor/trial.c',
  'exec.c',
  'files.c',
  'plan.c',
  'plans.c',
  'samples.c',
  'serve.c',
  'server.c',
  'status.c',
  'tune/plot.c',
  'tune/spare.c',
  'tune/sweep.c',
  'tune/tune.c',
  'tune/workload.c',
)
