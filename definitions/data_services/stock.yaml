# A data service on a SQLite file in the working folder. Try: kickoff call Stock.levels
dataServices:
  Stock:
    description: Counts what is on the shelves.
    url: sqlite:///example-stock.db
    operations:
      deliver:
        sql: |
          create table if not exists stock (product text primary key, quantity integer not null);
          insert into stock values (:product, :quantity)
            on conflict (product) do update set quantity = quantity + excluded.quantity
        parameters:
          quantity: {type: integer, minimum: 1, default: 1}
      levels:
        sql: select product, quantity from stock order by product
        resource: GET levels

schedules:
  deliver-bolts:
    description: Adds five bolts an hour, exactly once for each slot.
    interval: PT1H
    operation: Stock.deliver
    input: {product: bolt, quantity: 5}
