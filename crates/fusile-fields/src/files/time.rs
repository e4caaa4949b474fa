//! The times of a file's records, and their dates in the calendars of the CF conventions.

use super::dataset::{Dataset, described, is_coordinate};
use super::{TIME, format_error};
use crate::labelled::Role;
use fusile::Result;
use netcdf_reader::NcVariable;
use netcdf_reader::cf::time::{CfCalendar, CfTimeRef, decode_time_exact, parse_time_units};
use std::cmp::Reverse;

const CALENDARS: [&str; 9] = [
    "standard",
    "gregorian",
    "proleptic_gregorian",
    "julian",
    "noleap",
    "365_day",
    "all_leap",
    "366_day",
    "360_day",
];

/// The variable that holds the times, if there is one.
pub fn variable(dataset: &Dataset) -> Result<Option<&NcVariable>> {
    let is_time = |x: &&NcVariable| x.ndim() <= 1 && described(x).role().ok() == Some(Role::Time);
    let mut times: Vec<_> = dataset.variables.iter().filter(is_time).collect();
    let bounds = Vec::from_iter(times.iter().flat_map(|time| dataset.mentioned(time, "bounds")));
    times.retain(|time| bounds.iter().all(|bounds| bounds.name != time.name));
    let rank = |x: &NcVariable| (x.name == TIME, x.attribute("units").is_some(), is_coordinate(x));
    times.sort_by_key(|time| Reverse(rank(time)));
    match times[..] {
        [a, b, ..] if rank(a) == rank(b) => {
            fail!(Value, "has two kinds of time, '{}' and '{}'", a.name, b.name)
        }
        _ => Ok(times.first().copied()),
    }
}

/// Each of `times` in ISO 8601's form.
pub fn dates(times: &[f64], units: &str, calendar: Option<&str>) -> Result<Vec<String>> {
    let reference = reference(units, calendar)?;
    let date = |&time: &f64| decode_time_exact(time, &reference).map_err(format_error);
    times.iter().map(|time| Ok(date(time)?.to_string().replace(' ', "T"))).collect()
}

/// What time 0 is, and how long time 1 is after it.
pub fn reference(units: &str, calendar: Option<&str>) -> Result<CfTimeRef> {
    let calendar = calendar.unwrap_or("standard").to_lowercase();
    if !CALENDARS.contains(&&*calendar) {
        fail!(Value, "the calendar '{calendar}' is not one of {CALENDARS:?}");
    }
    // Dates are in UTC anyway, and the parser takes no zone.
    let bare = ["Z", "UTC", "GMT", "+00:00"].iter().fold(units, |x, zone| x.trim_end_matches(zone));
    parse_time_units(bare.trim(), CfCalendar::parse(&calendar)).or_else(|error| {
        fail!(
            Value,
            "the time units '{units}' are not like 'days since 2000-01-01 12:00' ({error})"
        )
    })
}
