//! A profile as a table, and as a trace.

use super::{Profile, ProfileEvent};
use std::fmt::{self, Display, Formatter, Write};

/// A time, in the unit that suits it.
pub struct Nanoseconds(pub f64);

/// A size, in the unit that suits it.
pub struct Bytes(pub f64);

fn scaled(f: &mut Formatter<'_>, value: f64, units: [&str; 4]) -> fmt::Result {
    let power = (1..4).rfind(|&power| value >= 1000f64.powi(power)).unwrap_or(0);
    let value = value / 1000f64.powi(power);
    let decimals =
        if power == 0 { 0 } else { usize::from(value < 100.0) + usize::from(value < 10.0) };
    f.pad(&format!("{value:.decimals$} {}", units[power as usize]))
}

impl Display for Nanoseconds {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        scaled(f, self.0, ["ns", "µs", "ms", "s"])
    }
}

impl Display for Bytes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        scaled(f, self.0, ["bytes", "kB", "MB", "GB"])
    }
}

/// The runs of one loop at one size.
struct Row<'a> {
    last: &'a ProfileEvent,
    runs: usize,
    predicted: f64,
    measured: f64,
}

/// Mean times, with the loops that took longest in all first.
impl Display for Profile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut rows = std::collections::BTreeMap::new();
        for event in &self.events {
            let new = Row { last: event, runs: 0, predicted: 0.0, measured: 0.0 };
            let row = rows.entry((&event.name, event.iterations)).or_insert(new);
            row.last = event;
            row.runs += 1;
            row.predicted += event.predicted.nanoseconds;
            row.measured += event.measured.as_nanos() as f64;
        }
        let mut rows: Vec<Row> = rows.into_values().collect();
        rows.sort_by(|a, b| b.measured.total_cmp(&a.measured));

        write!(f, "  runs  predicted   measured  bound    threads   tasks  kernel")?;
        rows.iter().try_for_each(|&Row { last, runs, predicted, measured }| {
            let [predicted, measured] = [predicted, measured].map(|x| Nanoseconds(x / runs as f64));
            let ProfileEvent { name, workers, tasks, .. } = last;
            let bound = last.predicted.bound;
            write!(
                f,
                "\n{runs:6} {predicted:>10} {measured:>10}  {bound:8} {workers:7} {tasks:7}  {name}"
            )
        })
    }
}

impl Profile {
    /// The profile as JSON in Chrome's trace format, which Perfetto and `chrome://tracing` open. It
    /// shows when each thread worked on each loop.
    pub fn chrome_trace(&self) -> String {
        let microseconds = |time: std::time::Duration| time.as_nanos() as f64 / 1e3;
        let slices = self.events.iter().flat_map(|event| {
            event.spans.iter().map(move |(thread, span)| {
                format!(
                    r#"{{"name":{},"ph":"X","pid":{},"tid":{thread},"ts":{},"dur":{},"args":{{"predicted_us":{},"measured_us":{},"bound":"{}","iterations":{},"tasks":{}}}}}"#,
                    json_string(&event.name),
                    std::process::id(),
                    microseconds(span.start - self.start),
                    microseconds(span.end - span.start),
                    event.predicted.nanoseconds / 1e3,
                    microseconds(event.measured),
                    event.predicted.bound,
                    event.iterations,
                    event.tasks,
                )
            })
        });
        format!("{{\"traceEvents\":[\n{}\n]}}\n", slices.collect::<Vec<_>>().join(",\n"))
    }
}

fn json_string(text: &str) -> String {
    let mut json = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | ..' ' => {
                write!(json, "\\u{:04x}", letter as u32).expect("a string takes any text")
            }
            _ => json.push(letter),
        }
    }
    json + "\""
}
