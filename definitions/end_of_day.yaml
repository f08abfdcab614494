# Every weekday evening, send the day's files to a partner, a few at a time.
# Try it now: kickoff run end-of-day
schedules:
  end-of-day:
    description: Sends the day's files to the partner.
    cron: "0 18 * * 1-5"
    timezone: UTC
    process: EndOfDayTransfer

processes:
  EndOfDayTransfer:
    description: Uploads each of the day's files, and reports how much was sent.
    sequence:
      - name: list the files
        invoke:
          task: example_business:list_files
          input: {day: "{{ instance.date or began | strftime('%Y-%m-%d') }}"}   # the slot's day, even in a retry
        output: files

      - forEach: file
        in: "{{ files }}"
        parallel: 2
        do:
          name: upload
          invoke:
            task: example_business:upload
            input: {file: "{{ file }}"}
            retries: 3
            retryDelay: PT1M
          output: upload
        collect: "{{ upload.bytes }}"
        output: sizes

    faultHandlers:
      catchAll:
        - name: tell the operators
          invoke:
            task: example_business:note
            input: {text: "The transfer failed: {{ fault.message }}"}
        - rethrow

    output: "Sent {{ files | length }} files, {{ sizes | sum }} bytes"
