"""Unix and Quartz cron expressions."""
