# Where the job runs today: dealt out in turn over one large machine in each zone.
placement:
  orders/topic#0: kafka-a
  orders/topic#1: kafka-b
  orders/topic#2: kafka-c
  orders/parse#0: large-a-1
  orders/parse#1: large-b-1
  orders/parse#2: large-c-1
  orders/score#0: large-a-1
  orders/score#1: large-b-1
  orders/score#2: large-c-1
  orders/score#3: large-a-1
  orders/score#4: large-b-1
  orders/score#5: large-c-1
  orders/alert: large-a-1
