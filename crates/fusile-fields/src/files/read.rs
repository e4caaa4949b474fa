//! Reads any program's variables as fields.

use super::dataset::{Dataset, text};
use super::{about, dimension_name, named, stored_grid, time};
use crate::labelled::{Label, Placement, Role, implied_grid};
use crate::{Axis, Center, Face, Field, Grid, Operand, Options, Reduced};
use fusile::{Device, Result};
use netcdf_reader::NcVariable;
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// A NetCDF file or a Zarr store, from any program. It is not kept open, so a run can go on adding
/// records to it.
pub struct Reader {
    path: PathBuf,
    device: Option<Device>,
    grid: OnceLock<Result<Grid>>,
}

/// Which part of a variable to [read](Reader::field), and on which grid. A number stands for the
/// request for that record.
#[derive(Clone, Debug)]
pub struct Request {
    record: isize,
    grid: Option<Grid>,
    dimensions: Vec<(String, Choice)>,
}

#[derive(Clone, Copy, Debug)]
enum Choice {
    Axis(Axis),
    Depth,
    Index(isize),
}

impl Request {
    /// For this record. A negative one counts from the end, and a variable with no time has just one.
    pub fn record(record: isize) -> Request {
        Request { record, grid: None, dimensions: Vec::new() }
    }

    /// On `grid`, whose centres or faces the file must have along each axis. It may have more.
    pub fn on(self, grid: &Grid) -> Request {
        Request { grid: Some(grid.clone()), ..self }
    }

    /// With `dimension` along `axis`, whatever its name and attributes say.
    pub fn axis(mut self, dimension: &str, axis: Axis) -> Request {
        self.dimensions.push((dimension.into(), Choice::Axis(axis)));
        self
    }

    /// With `dimension` along `z` and positive down, whatever its name and attributes say.
    pub fn depth(mut self, dimension: &str) -> Request {
        self.dimensions.push((dimension.into(), Choice::Depth));
        self
    }

    /// With just this `index` of `dimension`, such as one member of an ensemble.
    pub fn index(mut self, dimension: &str, index: isize) -> Request {
        self.dimensions.push((dimension.into(), Choice::Index(index)));
        self
    }

    /// `labels` with its choices made.
    fn applied(&self, mut labels: Vec<Label>) -> Result<Vec<Label>> {
        for (name, choice) in &self.dimensions {
            let names = Vec::from_iter(labels.iter().map(|label| label.name.clone()));
            let Some(label) = labels.iter_mut().find(|label| label.name == *name) else {
                fail!(Value, "has no dimension '{name}', only {names:?}");
            };
            match *choice {
                Choice::Axis(axis) => label.role = Role::Space(axis),
                Choice::Depth => label.point_down(),
                Choice::Index(at) => label.role = Role::Fixed(counted(at, label.len, "points")?),
            }
        }
        let times = labels.iter_mut().filter(|label| label.role == Role::Time);
        let longest = times.max_by_key(|label| label.len);
        let record = counted(self.record, longest.as_ref().map_or(1, |time| time.len), "records")?;
        if let Some(time) = longest {
            time.role = Role::Fixed(record);
        }
        Ok(labels)
    }
}

impl From<isize> for Request {
    fn from(record: isize) -> Request {
        Request::record(record)
    }
}

/// Which of `len` things `index` is, if a negative one counts from the end.
fn counted(index: isize, len: usize, things: &str) -> Result<usize> {
    let from_start = if index < 0 { len.checked_add_signed(index) } else { Some(index as usize) };
    let Some(found) = from_start.filter(|&found| found < len) else {
        fail!(Index, "has {len} {things}, so none is number {index}");
    };
    Ok(found)
}

impl Reader {
    /// The file or the store at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Reader> {
        let reader = Reader { path: path.as_ref().into(), device: None, grid: OnceLock::new() };
        reader.with_open(stored_grid::is_described)?;
        Ok(reader)
    }

    /// With its grid and its fields on `device`.
    pub fn with_device(self, device: Device) -> Result<Reader> {
        let device = fusile::Array::scalar(false).try_to_device(device)?.device();
        Ok(Reader { device: Some(device), grid: OnceLock::new(), ..self })
    }

    /// The grid of its fields: the one that Fusile wrote, or else the one that the coordinates of its
    /// variable with the most axes imply.
    pub fn try_grid(&self) -> Result<&Grid> {
        self.with_open(|dataset| self.grid_of(dataset))
    }

    /// Like [`try_grid`](Self::try_grid), but it panics if the file defines none.
    #[track_caller]
    pub fn grid(&self) -> &Grid {
        match self.try_grid() {
            Ok(grid) => grid,
            Err(error) => panic!("{error}"),
        }
    }

    /// The names of its variables, less those that only describe others. One in a group is named by
    /// its path.
    pub fn names(&self) -> Result<Vec<String>> {
        self.with_open(|dataset| Ok(names(dataset)))
    }

    /// The `units` attribute of the variable `name`.
    pub fn units(&self, name: &str) -> Result<Option<String>> {
        self.with_open(|dataset| Ok(text(find(dataset, name)?, "units")))
    }

    /// The time of each record, in its [units](Self::time_units).
    pub fn times(&self) -> Result<Vec<f64>> {
        self.with_open(|dataset| match time::variable(dataset)? {
            Some(times) => dataset.all_values(times),
            None => Ok(Vec::new()),
        })
    }

    /// The units of its times, such as `days since 2000-01-01`.
    pub fn time_units(&self) -> Result<Option<String>> {
        self.with_open(|dataset| Ok(time::variable(dataset)?.and_then(|x| text(x, "units"))))
    }

    /// The date of each record in the file's calendar, such as `2000-02-30T12:00:00`.
    pub fn dates(&self) -> Result<Vec<String>> {
        self.with_open(|dataset| {
            let Some(times) = time::variable(dataset)? else { return Ok(Vec::new()) };
            let [units, calendar] = ["units", "calendar"].map(|name| text(times, name));
            let Some(units) = units else { fail!(Value, "its times have no units, so no dates") };
            time::dates(&dataset.all_values(times)?, &units, calendar.as_deref())
        })
    }

    /// A stored field, with default boundary conditions, that has the values of `name` in one record.
    ///
    /// Unless the [`Request`] has a grid, the field is on the [file's](Self::try_grid), or if it has
    /// other points than that, on one of its own. Only the part that is needed is read, which on a split grid is each
    /// rank's own.
    pub fn field(&self, name: &str, request: impl Into<Request>) -> Result<Field> {
        let request = request.into();
        self.with_open(|dataset| {
            let variable = find(dataset, name)?;
            about(format_args!("'{name}'"), || {
                let (grid, placement) = self.place(dataset, variable, &request)?;
                read(dataset, variable, &grid, &placement)
            })
        })
    }

    fn place(
        &self,
        dataset: &Dataset,
        variable: &NcVariable,
        request: &Request,
    ) -> Result<(Grid, Placement)> {
        let labels_for = |grid: Option<&Grid>| -> Result<Vec<Label>> {
            let for_sphere = grid.is_none_or(|grid| grid.radius().is_some());
            let mut labels = request.applied(dataset.labels(variable, for_sphere)?)?;
            for label in &mut labels {
                // On a grid of the caller's, only what was written as a window may fall short.
                let span = after_own_name(&label.name);
                label.is_window =
                    span.is_some_and(|span| request.grid.is_none() || !span.is_empty());
            }
            Ok(labels)
        };
        let on = |grid: &Grid| Ok((grid.clone(), Placement::on(&labels_for(Some(grid))?, grid)?));
        if let Some(grid) = &request.grid {
            return on(grid);
        }
        if stored_grid::is_described(dataset)? {
            return on(self.grid_of(dataset)?);
        }
        let labels = labels_for(None)?;
        match self.grid_of(dataset).and_then(on) {
            Ok(shared) if !shared.1.crops(&labels) => Ok(shared),
            _ => on(&self.moved(implied_grid(&labels)?)?),
        }
    }

    fn grid_of(&self, dataset: &Dataset) -> Result<&Grid> {
        let find = || match stored_grid::is_described(dataset)? {
            true => stored_grid::read(dataset),
            false => fullest_grid(dataset),
        };
        self.grid.get_or_init(|| self.moved(find()?)).as_ref().map_err(Clone::clone)
    }

    fn moved(&self, grid: Grid) -> Result<Grid> {
        self.device.map_or(Ok(grid.clone()), |device| grid.with_device(device))
    }

    fn with_open<T>(&self, work: impl FnOnce(&Dataset) -> Result<T>) -> Result<T> {
        about(self.path.display(), || work(&Dataset::open(&self.path)?))
    }
}

fn names(dataset: &Dataset) -> Vec<String> {
    dataset.fields().into_iter().map(|variable| variable.name.clone()).collect()
}

fn find<'a>(dataset: &'a Dataset, name: &str) -> Result<&'a NcVariable> {
    let Some(variable) = dataset.variable(name.trim_start_matches('/')) else {
        fail!(Value, "has no field '{name}', only {:?}", names(dataset));
    };
    Ok(variable)
}

/// What follows `x_center` or its like, if a dimension is named as Fusile names them.
fn after_own_name(name: &str) -> Option<&str> {
    let mut places = Axis::ALL.into_iter().flat_map(|axis| [(axis, Center), (axis, Face)]);
    places.find_map(|(axis, location)| name.strip_prefix(&dimension_name(axis, location)))
}

/// The grid of the first variable with the most axes, and of those with the fewest on faces.
fn fullest_grid(dataset: &Dataset) -> Result<Grid> {
    let (mut variables, mut seen) = (dataset.fields(), FxHashSet::default());
    variables.retain(|x| seen.insert(Vec::from_iter(x.dimensions.iter().map(|x| &x.name))));
    let candidates = variables.into_iter().map(|variable| {
        let labels = dataset.labels(variable, true).unwrap_or_default();
        let spatial = || labels.iter().filter(|x| x.len > 1 && matches!(x.role, Role::Space(_)));
        let rank = (Reverse(spatial().count()), spatial().filter(|x| x.is_staggered).count());
        (rank, variable)
    });
    let Some((_, variable)) = candidates.min_by_key(|candidate| candidate.0) else {
        fail!(Value, "has no variable to take a grid from");
    };
    about(format_args!("'{}'", variable.name), || {
        let mut labels = dataset.labels(variable, true)?;
        // Other dimensions do not bear on the grid, unless they are why there is none.
        let has_axes = labels.iter().any(|label| matches!(label.role, Role::Space(_)));
        labels.retain(|x| matches!(x.role, Role::Space(_)) || !has_axes && x.role != Role::Time);
        implied_grid(&labels)
    })
}

fn read(
    dataset: &Dataset,
    variable: &NcVariable,
    grid: &Grid,
    placement: &Placement,
) -> Result<Field> {
    // A flat axis has no dimension to say where the field is.
    let noted = text(variable, "location").unwrap_or_default();
    let location = Axis::ALL.map(|axis| match noted.split(' ').nth(axis as usize) {
        _ if grid.varies(axis, Center) => placement.location[axis],
        word => word.and_then(|word| named(&[Face, Reduced], word)).unwrap_or(Center),
    });
    let mut options = Options::named(&variable.name);
    for axis in Axis::ALL {
        if let Some(span) = placement.window[axis].clone() {
            options = options.window(axis, span);
        }
    }
    let like = Field::blank(grid, location, placement.window.clone());
    let part =
        dataset.gather(variable, &placement.within(&like.indices(), &like.part_indices()), grid)?;
    Field::with(grid, location, Operand::part(&part), options)
}
