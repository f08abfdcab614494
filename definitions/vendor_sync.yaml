# Sync 500 customers with a vendor that allows 4 calls at once and 10 a second, however many nodes there are.
# Try it now, and watch the Pools page: kickoff run vendor-sync
pools:
  vendor: {concurrency: 4, rate: 10, per: PT1S}

schedules:
  vendor-sync:
    description: Sends every customer to the vendor.
    cron: "0 1 * * *"
    timezone: UTC
    process: VendorSync

processes:
  VendorSync:
    description: Syncs each customer, as fast as the vendor allows.
    sequence:
      - name: list the customers
        invoke: {task: example_vendor:list_customers}
        output: customers

      - forEach: customer
        in: "{{ customers }}"
        parallel: 16
        do:
          name: sync
          invoke:
            task: example_vendor:sync_customer
            input: {customer: "{{ customer }}"}
            pool: vendor
            retries: 3

    output: "Synced {{ customers | length }} customers"
