"""The words that every layer shares: errors, input models, views and protocols."""
