# A workflow that is written in Python, in example_workflows.py.
#   kickoff start Subscription customer=ada
#   kickoff send Subscription cancel customer=ada
processes:
  Subscription:
    description: Bills a customer every 30 days until they cancel.
    workflow: example_workflows:subscribe
    inputs:
      customer: string
      cents: {type: integer, default: 900}
