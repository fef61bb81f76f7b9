//! When to send a failed request again, and when to give up.

use std::time::{Duration, Instant};

use humantime::format_duration;
use jiff::Timestamp;

use super::fault::Fault;
use crate::config::RequestsConfig;

/// How often to try where waiting out an outage is not the best that can be done.
const BRIEF_RETRIES: u32 = 6;
/// The wait doubles this often.
const DOUBLINGS: u32 = 6;

#[derive(Clone, Copy)]
pub struct Patience {
    pub config: RequestsConfig,
    /// Another model is ready to take over.
    pub has_fallback: bool,
}

/// The retries of one request.
pub struct Retries {
    patience: Patience,
    count: u32,
    first_failure: Option<Instant>,
}

impl Retries {
    pub fn new(patience: Patience) -> Self {
        Self {
            patience,
            count: 0,
            first_failure: None,
        }
    }

    /// The wait before the next try, or why there is none. `never_started` is a local server that has not answered yet.
    pub fn next_wait(&mut self, fault: &Fault, never_started: bool) -> Result<Duration, String> {
        let Patience {
            config,
            has_fallback,
        } = self.patience;
        let spent = self
            .first_failure
            .get_or_insert_with(Instant::now)
            .elapsed();
        let wait = self.backoff().max(fault.retry_after.unwrap_or_default());
        if spent.saturating_add(wait) > config.deadline {
            let resume = fault
                .retry_after
                .and_then(clock_time)
                .map(|time| format!("; resume after {time}"));
            return Err(format!(
                "a retry in {} would pass the deadline of {}{}",
                rounded(wait),
                rounded(config.deadline),
                resume.unwrap_or_default()
            ));
        }
        let most = config
            .retries
            .or((has_fallback || never_started).then_some(BRIEF_RETRIES));
        if most.is_some_and(|most| self.count >= most) {
            return Err(format!("gave up after {} retries", self.count));
        }
        self.count += 1;
        Ok(wait)
    }

    /// Jitter keeps runs that failed together from coming back together.
    fn backoff(&self) -> Duration {
        let percent = fastrand::u32(75..=100) << self.count.min(DOUBLINGS);
        (self.patience.config.backoff / 100).saturating_mul(percent)
    }
}

/// The first whole minute after this wait.
fn clock_time(wait: Duration) -> Option<String> {
    let time = Timestamp::now()
        .checked_add(wait.saturating_add(Duration::from_secs(59)))
        .ok()?;
    Some(time.strftime("%Y-%m-%d %H:%M UTC").to_string())
}

fn rounded(time: Duration) -> impl std::fmt::Display {
    let millis = if time.as_secs() < 60 {
        time.subsec_millis()
    } else {
        0
    };
    format_duration(Duration::new(time.as_secs(), millis * 1_000_000))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long the default settings wait in all.
    fn total_wait(has_fallback: bool, never_started: bool) -> Duration {
        let config = RequestsConfig::default();
        let mut retries = Retries::new(Patience {
            config,
            has_fallback,
        });
        let mut total = Duration::ZERO;
        while let Ok(wait) = retries.next_wait(&Fault::broken("down"), never_started) {
            total += wait;
            retries.first_failure = retries
                .first_failure
                .and_then(|first| first.checked_sub(wait));
        }
        total
    }

    #[test]
    fn an_outage_is_waited_out_unless_there_is_something_better_to_do() {
        assert!(total_wait(false, false) > Duration::from_secs(9 * 60));
        assert!(total_wait(true, false) < Duration::from_secs(40));
        assert!(total_wait(false, true) < Duration::from_secs(40));
    }
}
