"""Stand-ins for a vendor's API, for vendor_sync.yaml."""

import time


def list_customers() -> list[int]:
    return [*range(1, 501)]


def sync_customer(customer: int) -> int:
    time.sleep(0.05)
    return customer
