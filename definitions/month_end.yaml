# Close the books on the last business day, after the extracts, by 06:00 the next morning.
# See its slots, and which extracts each will wait for: kickoff next close-the-books
calendars:
  nyse: {market: NYSE}

schedules:
  extract-ledger:
    cron: "0 17 * * *"
    timezone: America/New_York
    calendar: nyse
    task: example_business:note
    input: {text: Extracted the ledger}

  extract-rates:
    cron: "30 17 * * *"
    timezone: America/New_York
    calendar: nyse
    task: example_business:note
    input: {text: Extracted the exchange rates}

  close-the-books:
    description: Closes the month once that day's extracts are done.
    cron: "0 18 L * *"
    timezone: America/New_York
    calendar: nyse
    onHoliday: before
    after: [extract-ledger, extract-rates]
    dueBy: "06:00"
    task: example_business:note
    input: {text: Closed the books}
