classes:
  com.example.tasks.Reminder: example_tasks:Reminder
