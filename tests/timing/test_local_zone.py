import pytest

from kickoff import InvalidInput, Trigger


@pytest.mark.parametrize(
    ("setting", "zone"),
    [
        ("CST-8", "+08:00"),
        ("IST-5:30", "+05:30"),
        ("<-03>3", "-03:00"),
        ("GMT+2", "-02:00"),
        ("UTC0", "UTC"),
        ("", "UTC"),
        (":Europe/Berlin", "Europe/Berlin"),
        ("EST5EDT", "EST5EDT"),
        ("/usr/share/zoneinfo/Asia/Tokyo", "Asia/Tokyo"),
    ],
)
def test_the_default_zone_is_the_one_in_tz(monkeypatch, setting, zone):
    monkeypatch.setenv("TZ", setting)
    assert Trigger(cron="0 9 * * *").describe() == f"At 09:00 ({zone})"


@pytest.mark.parametrize("setting", ["EST5EDT,M3.2.0,M11.1.0", "CET-1CEST", "Europe/Berlinn", "/no/such/file"])
def test_a_tz_with_no_name_asks_for_a_timezone(monkeypatch, setting):
    monkeypatch.setenv("TZ", setting)
    with pytest.raises(InvalidInput, match=r"^timezone: this machine's zone \(TZ=.*\) has no IANA name"):
        Trigger(cron="0 9 * * *")
    assert Trigger(cron="0 9 * * *", timezone="UTC").describe() == "At 09:00 (UTC)"


def test_a_copied_zone_file_is_not_taken_for_utc(monkeypatch):
    monkeypatch.delenv("TZ", raising=False)
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: None)
    monkeypatch.setattr("time.timezone", -3600)
    with pytest.raises(InvalidInput, match=r"\(/etc/localtime\) has no IANA name"):
        Trigger(cron="0 9 * * *")
