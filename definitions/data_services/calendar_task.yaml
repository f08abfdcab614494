# What WSO2 calls a DS scheduled task: repeat count 1 runs it twice.
schedules:
  list-coming-days:
    operation: Calendar.comingDays
    interval: 300ms
    repeatCount: 1
