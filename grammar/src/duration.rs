//! Durations. As values they are strings such as `90s`, and arithmetic is done on their milliseconds.

use std::time::Duration;

const UNITS: [(&str, i64); 3] = [("h", 3_600_000), ("m", 60_000), ("s", 1_000)];

/// `90s`, `1h30m`, `500ms`
pub fn parse_duration(text: &str) -> Option<Duration> {
    let duration = humantime::parse_duration(text).ok();
    duration.filter(|duration| duration.as_secs() < u64::from(u32::MAX) && text != "0")
}

/// A difference of two durations may be negative.
pub(crate) fn to_millis(text: &str) -> Option<i64> {
    let (sign, amount) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    Some(sign * i64::try_from(parse_duration(amount)?.as_millis()).ok()?)
}

/// In the largest unit that is exact, so that commands such as `sleep` can read it.
pub(crate) fn from_millis(millis: i64) -> String {
    match UNITS.into_iter().find(|(_, size)| millis % size == 0) {
        _ if millis == 0 => "0s".to_owned(),
        Some((unit, size)) => format!("{}{unit}", millis / size),
        None => format!("{millis}ms"),
    }
}
