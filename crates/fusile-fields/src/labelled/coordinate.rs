//! A coordinate, and what its attributes and its name say that it measures.
//!
//! The attributes are those of the CF conventions, chapter 4. Many files have none, so the names that
//! models and archives commonly use count too.

use crate::Axis::{self, X, Y, Z};
use fusile::Result;
use std::collections::BTreeMap;

/// The positions of a [`Labelled`](super::Labelled) array's points, with CF attributes.
#[derive(Clone, Debug)]
pub struct Coordinate {
    pub(crate) name: String,
    pub(crate) dimensions: Vec<String>,
    pub(crate) values: Vec<f64>,
    pub(crate) bounds: Option<Vec<[f64; 2]>>,
    attributes: BTreeMap<String, String>,
}

/// What a dimension stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Space(Axis),
    Time,
    /// Only the element with this index is wanted.
    Fixed(usize),
    Unknown,
}

const LONGITUDES: &str = "lon long lons longitude λ";
const LATITUDES: &str = "lat lats latitude φ";
const DEPTHS: &str = "depth depths deptht depthu depthv depthw";
const PRESSURE_UNITS: &str = "pa hpa kpa bar mb mbar millibar millibars dbar decibar decibars";

/// The words that may stand in the name of each kind of dimension.
const WORDS: [(Role, &[&str]); 3] = [
    (Role::Space(X), &[LONGITUDES, "x xc xf xg xh xi xq xt xu nx i ni nlon rlon east easting"]),
    (
        Role::Space(Y),
        &[LATITUDES, "y yc yf yg yh eta yq yt yu yv ny j nj nlat rlat north northing"],
    ),
    (Role::Space(Z), &[DEPTHS, "z zc zf zi zl zt zw nz k nk", HEIGHTS]),
];
const HEIGHTS: &str = "lev level levels zlev plev layer height altitude pressure top";
const TIMES: &str = "t time times date day month year record";

impl Coordinate {
    /// The positions along the dimension that is called `name`.
    pub fn new(name: &str, values: impl Into<Vec<f64>>) -> Coordinate {
        Coordinate {
            name: name.into(),
            dimensions: vec![name.into()],
            values: values.into(),
            bounds: None,
            attributes: BTreeMap::new(),
        }
    }

    /// Along these `dimensions` instead, the last of which varies fastest.
    pub fn along(self, dimensions: impl IntoIterator<Item: Into<String>>) -> Coordinate {
        Coordinate { dimensions: dimensions.into_iter().map(Into::into).collect(), ..self }
    }

    /// With an attribute, such as `axis`, `units`, `standard_name` or `positive`.
    pub fn attribute(mut self, name: &str, value: &str) -> Coordinate {
        self.attributes.insert(name.into(), value.trim().to_lowercase());
        self
    }

    /// With the two ends of each point's cell.
    pub fn bounds(self, bounds: impl Into<Vec<[f64; 2]>>) -> Coordinate {
        Coordinate { bounds: Some(bounds.into()), ..self }
    }

    /// What its attributes say that it measures, or else its name.
    pub(crate) fn role(&self) -> Result<Role> {
        let clues = ["axis", "cartesian_axis", "units", "standard_name", "positive"];
        let mut stated = clues.into_iter().filter_map(|clue| Some((clue, self.role_by(clue)?)));
        let Some((clue, role)) = stated.next() else { return Ok(role_by_name(self.title())) };
        if let Some((other, _)) = stated.find(|other| other.1 != role) {
            fail!(
                Value,
                "the coordinate '{}' is ambiguous: {clue} = \"{}\" and {other} = \"{}\" belong to \
                 different axes. Correct one of them.",
                self.name,
                self.text(clue),
                self.text(other)
            );
        }
        Ok(role)
    }

    /// The axis of a sphere that it lies along, if it is true longitude or latitude.
    pub(crate) fn geographic_axis(&self) -> Option<Axis> {
        let (units, standard_name) = (self.text("units"), self.text("standard_name"));
        let could_be = standard_name.is_empty() && (units.is_empty() || units.starts_with("deg"));
        [(X, "longitude", LONGITUDES), (Y, "latitude", LATITUDES)].into_iter().find_map(
            |(axis, standard, words)| {
                let is_so = standard_name == standard
                    || self.role_by("units") == Some(Role::Space(axis))
                    || could_be && has_word(self.title(), words);
                (is_so && self.role().ok() == Some(Role::Space(axis))).then_some(axis)
            },
        )
    }

    /// Whether it grows downwards. A depth that has no `positive` and is negative is really a height.
    pub(super) fn is_downward(&self) -> bool {
        let is_depth = has_word(self.title(), DEPTHS)
            || has_word(self.text("standard_name"), "depth pressure")
            || has_word(self.text("units"), PRESSURE_UNITS);
        match self.text("positive") {
            "" => is_depth && self.values.iter().all(|&depth| depth >= 0.0),
            direction => direction == "down",
        }
    }

    /// Whether it says that it is on faces.
    pub(super) fn is_staggered(&self) -> bool {
        self.attributes.contains_key("c_grid_axis_shift") || has_word(&self.name, "face stag")
    }

    /// Its name, or its `long_name` if that is plainly an axis.
    fn title(&self) -> &str {
        match self.text("long_name") {
            plain @ ("longitude" | "latitude" | "depth") => plain,
            _ => &self.name,
        }
    }

    fn text(&self, attribute: &str) -> &str {
        self.attributes.get(attribute).map_or("", String::as_str)
    }

    fn role_by(&self, attribute: &str) -> Option<Role> {
        let text = self.text(attribute);
        let degrees = text.strip_prefix("degree").map(|x| x.trim_start_matches(['s', '_', ' ']));
        Some(match (attribute, text, degrees) {
            ("axis" | "cartesian_axis", "x", _) | ("units", _, Some("east" | "e")) => {
                Role::Space(X)
            }
            ("axis" | "cartesian_axis", "y", _) | ("units", _, Some("north" | "n")) => {
                Role::Space(Y)
            }
            ("axis" | "cartesian_axis", "z", _) | ("positive", "up" | "down", _) => Role::Space(Z),
            ("axis" | "cartesian_axis", "t", _) | ("standard_name", "time", _) => Role::Time,
            ("units", ..) if text.contains(" since ") => Role::Time,
            ("units", ..) if PRESSURE_UNITS.split(' ').any(|unit| unit == text) => Role::Space(Z),
            ("standard_name", ..) if has_word(text, "longitude x") => Role::Space(X),
            ("standard_name", ..) if has_word(text, "latitude y") => Role::Space(Y),
            ("standard_name", "depth" | "height" | "altitude", _) => Role::Space(Z),
            _ => return None,
        })
    }
}

fn role_by_name(name: &str) -> Role {
    let mut named = WORDS.iter().filter(|entry| entry.1.iter().any(|words| has_word(name, words)));
    match (named.next(), named.next()) {
        (Some(&(role, _)), None) => role,
        (None, _) if has_word(name, TIMES) => Role::Time,
        _ => Role::Unknown,
    }
}

/// Whether one of `words` is a whole word of `name`, as `lon` is of `nav_lon` and `LON1`.
fn has_word(name: &str, words: &str) -> bool {
    let mut parts = name.split(|letter: char| !letter.is_alphabetic());
    parts.any(|part| words.split(' ').any(|word| word.eq_ignore_ascii_case(part)))
}
