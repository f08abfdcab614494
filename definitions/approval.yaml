# An expense waits for a decision, with reminders, until a deadline.
#   kickoff start Approval expense=E7
#   kickoff send Approval approve expense=E7
processes:
  Approval:
    description: Waits for an expense to be approved or rejected, and gives up at a deadline.
    inputs:
      expense: {type: string, description: The expense's number.}
      within: {type: duration, default: P3D, description: How long to wait for a decision.}
    pick:
      - receive: approve
        match: {expense: "{{ expense }}"}
        then: {assign: {decision: approved}}
      - receive: reject
        match: {expense: "{{ expense }}"}
        then: {assign: {decision: rejected}}
      - wait: {for: "{{ within }}"}
        then: {assign: {decision: expired}}
    eventHandlers:
      - wait: {repeatEvery: P1D}
        then:
          name: remind
          invoke: {task: example_business:note, input: {text: "{{ expense }} still needs a decision"}}
    output: "{{ decision }}"
