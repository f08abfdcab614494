# A web task as WSO2 Task Server has them. It calls this very server, whose address `kickoff serve` sets.
schedules:
  web-task:
    description: An HTTP GET, and nine more at intervals of a minute.
    url: ${env:KICKOFF_OWN_URL}/healthz
    interval: PT1M
    repeatCount: 9
    allowConcurrent: true
