# Your first schedule. Change the interval and save: the running server takes it up within seconds.
schedules:
  hello:
    description: Says hello every ten seconds. Its output is in the history.
    interval: PT10S
    task: example_tasks:hello
