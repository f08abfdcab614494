# Every schedule is a chain of instances of this process, one for each slot that comes due.
# To change it, copy it into your definitions folder under another name.
processes:
  TimerKickoff:
    description: Waits for a slot, runs the activity, catches up past missed slots and re-instantiates itself.
    inputs: schedule   # takes a schedule's fields, and gives the variables schedule, slot and runs
    sequence:
      - name: wait for the slot
        wait:
          until: "{{ slot | jittered(schedule) }}"

      - if: "{{ slot is too_late(schedule, now) }}"
        then:
          - name: skip to a slot that is in time
            reinstantiate: "{{ slot | skip(schedule, runs, began, now) }}"

        elseif:
          - if: "{{ 'allowConcurrent' in schedule }}"
            then:
              - reinstantiate: &next "{{ slot | catch_up(schedule, runs, began, now) }}"
              - name: run the activity
                invoke: schedule

        else:
          - scope:
              - name: run the activity
                invoke: schedule
              - reinstantiate: *next
            faultHandlers:
              catchAll:   # a failed run never ends the chain
                - reinstantiate: *next
                - rethrow
