//! Parsing and formatting durations, and saturating time arithmetic.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::fault::InvalidValue;

/// Longer than any real wait, but small enough that adding it to a time cannot overflow.
const MAX_DURATION: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// Parses `90s`, `1m30s`, `1.5h`, `2d` or `500ms`. A bare number is seconds.
pub fn parse(text: &str) -> Result<Duration, InvalidValue> {
    let text = text.trim();
    let parsed = match text.parse::<u64>() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) if let Some(Ok(days)) = text.strip_suffix('d').map(str::parse::<u32>) => {
            Some(Duration::from_secs(u64::from(days) * 86_400))
        }
        Err(_) => text.parse::<SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok()),
    };
    parsed
        .map(|duration| duration.min(MAX_DURATION))
        .ok_or_else(|| InvalidValue::new(format!("{text:?} is not a duration: write it like 30s, 5m or 1h30m")))
}

/// Formats a rounded duration: `0.3 s`, `14 s`, `2 min 5 s`, `3 h 20 min`.
pub fn display(duration: Duration) -> String {
    let pair = |large: u64, large_unit: &str, small: u64, small_unit: &str| match small {
        0 => format!("{large} {large_unit}"),
        _ => format!("{large} {large_unit} {small} {small_unit}"),
    };
    match duration.saturating_add(Duration::from_millis(500)).as_secs() {
        _ if duration < Duration::from_millis(950) => format!("{:.1} s", duration.as_secs_f32()),
        seconds @ 0..120 => format!("{seconds} s"),
        seconds @ 120..3600 => pair(seconds / 60, "min", seconds % 60, "s"),
        seconds => pair(seconds / 3600, "h", seconds % 3600 / 60, "min"),
    }
}

pub fn after(start: Timestamp, duration: Duration) -> Timestamp {
    start.checked_add(duration).unwrap_or(Timestamp::MAX)
}

/// Zero if `end` is before `start`.
pub fn between(start: Timestamp, end: Timestamp) -> Duration {
    Duration::try_from(end.duration_since(start)).unwrap_or_default()
}

/// Truncates to seconds, the precision of the API server's timestamps.
pub fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_kubectl_users_type_them() {
        for (text, millis) in [("90s", 90_000), ("1m30s", 90_000), ("1.5h", 5_400_000), ("500ms", 500), ("45", 45_000)]
        {
            assert_eq!(parse(text).unwrap(), Duration::from_millis(millis), "{text}");
        }
        assert_eq!(parse("18446744073709551615").unwrap(), MAX_DURATION);
    }

    #[test]
    fn a_bad_duration_shows_a_good_one() {
        for text in ["", "soon", "-5s", "5 parsecs"] {
            assert!(parse(text).unwrap_err().to_string().contains("like 30s"), "{text}");
        }
    }

    #[test]
    fn durations_are_shown_in_two_units_at_most() {
        let shown = [14, 119, 120, 125, 12_005].map(|seconds| display(Duration::from_secs(seconds)));
        assert_eq!(shown, ["14 s", "119 s", "2 min", "2 min 5 s", "3 h 20 min"]);
        assert_eq!(display(Duration::from_millis(310)), "0.3 s");
    }
}
