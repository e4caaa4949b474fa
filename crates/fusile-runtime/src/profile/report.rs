//! A profile as a table, and as a trace.

use super::{Note, Phase, Profile, ProfileEvent, Shift};
use crate::Device;
use crate::policy::Prediction;
use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter, Write};
use std::time::{Duration, Instant};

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

impl Display for Profile {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write_loops(f)?;
        self.write_times(f)?;
        self.write_notes(f, Note::Plan, "planned and compiled")?;
        self.write_notes(f, Note::Fallback, "ran in NumPy")
    }
}

impl Profile {
    fn write_times(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let waited: Duration = self.phases[..Phase::Background as usize].iter().sum();
        let rest = ("the program itself, and its calls", self.elapsed.saturating_sub(waited));
        write!(f, "\n\n{:>10}  in all", Nanoseconds(self.elapsed.as_nanos() as f64))?;
        let mut times = [rest].into_iter().chain(self.times());
        times.try_for_each(|(name, time)| {
            write!(f, "\n{:>10}  {name}", Nanoseconds(time.as_nanos() as f64))
        })
    }

    fn write_notes(&self, f: &mut Formatter<'_>, kind: Note, heading: &str) -> fmt::Result {
        let mut counts = BTreeMap::<&str, usize>::new();
        self.noted(kind).for_each(|text| *counts.entry(text).or_default() += 1);
        if !counts.is_empty() {
            write!(f, "\n\n times  {heading}")?;
        }
        counts.iter().try_for_each(|(text, count)| write!(f, "\n{count:6}  {text}"))
    }

    /// Mean times, with the loops that took longest in all first.
    fn write_loops(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut rows = BTreeMap::new();
        for event in &self.events {
            let new = Row { last: event, runs: 0, predicted: 0.0, measured: 0.0 };
            let row = rows
                .entry((&event.name, &event.lines, event.iterations, event.device.to_string()))
                .or_insert(new);
            row.last = event;
            row.runs += 1;
            row.predicted += event.predicted.map_or(0.0, |x| x.nanoseconds);
            row.measured += event.measured.as_nanos() as f64;
        }
        let mut rows: Vec<Row> = rows.into_values().collect();
        rows.sort_by(|a, b| b.measured.total_cmp(&a.measured));

        write!(f, "  runs  predicted   measured  bound    threads   tasks  kernel")?;
        rows.iter().try_for_each(|&Row { last, runs, predicted, measured }| {
            let [predicted, measured] = [predicted, measured].map(|x| Nanoseconds(x / runs as f64));
            let ProfileEvent { name, lines, device, workers, tasks, .. } = last;
            let from = if lines.is_empty() { String::new() } else { format!(", from {lines}") };
            match last.predicted {
                Some(Prediction { bound, .. }) => write!(
                    f,
                    "\n{runs:6} {predicted:>10} {measured:>10}  {bound:8} {workers:7} {tasks:7}  {name}{from}"
                ),
                None => write!(f, "\n{runs:6} {measured:>21} {tasks:25}  {name}, on {device}{from}"),
            }
        })
    }
}

impl Profile {
    /// The profile as JSON in Chrome's trace format, which Perfetto and `chrome://tracing` open. It
    /// shows when each thread worked on each loop. A GPU's kernel is shown at the earliest that it
    /// can have run.
    pub fn chrome_trace(&self) -> String {
        let microseconds = |time: std::time::Duration| time.as_nanos() as f64 / 1e3;
        let mut gpus = Tracks::default();
        let slices = self.events.iter().flat_map(|event| {
            let prediction = event.predicted.map_or(String::new(), |Prediction { nanoseconds, bound }| {
                format!(r#""predicted_us":{},"bound":"{bound}","#, nanoseconds / 1e3)
            });
            event.spans.iter().cloned().chain(gpus.place(event)).map(move |(thread, span)| {
                format!(
                    r#"{{"name":{},"ph":"X","pid":{},"tid":{thread},"ts":{},"dur":{},"args":{{{prediction}"measured_us":{},"device":"{}","iterations":{},"tasks":{}}}}}"#,
                    json_string(&event.name),
                    std::process::id(),
                    microseconds(span.start - self.start),
                    microseconds(span.end - span.start),
                    microseconds(event.measured),
                    event.device,
                    event.iterations,
                    event.tasks,
                )
            })
        });
        format!("{{\"traceEvents\":[\n{}\n]}}\n", slices.collect::<Vec<_>>().join(",\n"))
    }
}

/// The GPUs in a trace, each with the end of its last kernel.
#[derive(Default)]
struct Tracks(Vec<(Device, Instant)>);

impl Tracks {
    /// Their numbers follow those of any threads.
    const FIRST: u64 = 1_000_000;

    /// When `event` ran, if it is a GPU's: after its launch, and after the kernel before it.
    fn place(&mut self, event: &ProfileEvent) -> Option<Shift> {
        if event.device == Device::Cpu {
            return None;
        }
        let track = self.0.iter().position(|track| track.0 == event.device).unwrap_or_else(|| {
            self.0.push((event.device, event.start));
            self.0.len() - 1
        });
        let start = self.0[track].1.max(event.start);
        self.0[track].1 = start + event.measured;
        Some((Tracks::FIRST + track as u64, start..start + event.measured))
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
