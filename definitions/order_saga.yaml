# An order that undoes its earlier steps if a later one fails, whatever crashes meanwhile.
#   kickoff send Order place item=lamp amount=40 --wait      is shipped
#   kickoff send Order place item=piano amount=900 --wait    is refunded and released
processes:
  Order:
    description: Reserves, charges and ships an order, or undoes what it has done.
    sequence:
      - receive: place
        start: true
        inputs: {item: string, amount: number}
        output: order

      - name: reserve
        invoke: {task: example_business:reserve, input: "{{ order }}"}
        output: stock
        compensationHandler:
          name: release
          invoke: {task: example_business:note, input: {text: "Released {{ stock.reservation }}"}, retries: 10}

      - name: charge
        invoke: {task: example_business:charge, input: "{{ order }}"}
        output: card
        compensationHandler:
          name: refund
          invoke: {task: example_business:note, input: {text: "Refunded {{ card.payment }}"}, retries: 10}

      - name: ship
        invoke: {task: example_business:ship, input: "{{ order }}"}
        output: shipment

      - reply: place
        data: "{{ shipment }}"

    faultHandlers:
      catchAll:
        - compensate
        - rethrow
