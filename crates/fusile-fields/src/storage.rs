//! Fields that hold their values: those that are set, and those that are computed from others.
//!
//! Storage holds an immutable array, and a write replaces it. So nothing can read a half-written
//! field, and Fusile decides when the old array's memory can be reused. A computed field
//! remembers the version of each stored field behind it, and so knows when it is up to date.

use crate::boundary::{self, Condition, Side, Walls};
use crate::field::Kind;
use crate::grid::chart::SHORE;
use crate::halo::Halo;
use crate::lower::Copies;
use crate::region::{self, Patch, WHOLE, Window};
use crate::shore::Shores;
use crate::{Axis, Field, Grid, Location, Operand, Shore, Topology};
use fusile::internal::trace::innermost_trace;
use fusile::ranks::label;
use fusile::{Array, DType, Result, Variable, Version};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) type WholeFunction = Box<dyn Fn(&[Array]) -> Result<Array> + Send + Sync>;

/// What a stored field has besides its values.
///
/// ```
/// use fusile_fields::{Axis::Z, Condition, Options, Side};
///
/// let heated = Options::named("temperature")
///     .wall(Z, Side::Low, Condition::value(1.0))
///     .wall(Z, Side::High, Condition::flux(0.01));
/// ```
#[derive(Clone, Default)]
pub struct Options {
    name: Option<String>,
    walls: [[Option<Condition>; 2]; 3],
    shores: [Option<Condition>; 2],
    window: Window,
}

impl Options {
    /// With a name, which errors use.
    pub fn named(name: &str) -> Options {
        Options { name: Some(name.into()), ..Options::default() }
    }

    /// With `condition` at one wall of `axis`.
    pub fn wall(mut self, axis: Axis, side: Side, condition: Condition) -> Options {
        self.walls[axis][side as usize] = Some(condition);
        self
    }

    /// With `condition` at both walls of `axis`.
    pub fn walls(self, axis: Axis, condition: Condition) -> Options {
        self.wall(axis, Side::Low, condition.clone()).wall(axis, Side::High, condition)
    }

    /// With `condition` where the water meets land. The floor and the lower wall of [`Axis::Z`] are both the
    /// bottom, so each takes the other's condition if it is given none.
    pub fn shore(mut self, shore: Shore, condition: Condition) -> Options {
        self.shores[shore as usize] = Some(condition);
        self
    }

    /// With only the points at these whole-grid `indices` along `axis`.
    pub fn window(mut self, axis: Axis, indices: Range<isize>) -> Options {
        self.window[axis] = Some(indices);
        self
    }

    /// It, with one condition for all of the bottom of a field that is `like` this, unless it has two.
    fn with_one_bottom(mut self, like: &Field) -> Options {
        let (floor, wall) = (&mut self.shores[Shore::Floor as usize], &mut self.walls[Axis::Z][0]);
        let has_wall = like.grid()[Axis::Z].topology() == Topology::Bounded;
        if has_wall
            && like.location()[Axis::Z] == Location::Center
            && like.0.window[Axis::Z].is_none()
        {
            (*floor, *wall) = (floor.clone().or(wall.clone()), wall.clone().or(floor.clone()));
        }
        self
    }

    fn crop(&self, field: &Field) -> Result<Field> {
        Axis::ALL.into_iter().try_fold(field.clone(), |field, axis| match &self.window[axis] {
            Some(indices) => field.window(axis, indices.clone()),
            None => Ok(field),
        })
    }
}

pub(crate) struct Store {
    pub name: Option<String>,
    pub walls: Walls,
    pub shores: Shores,
    storage: Storage,
    pub copies: Copies,
    /// If it is computed, the values of every field that can be set and that it depends on.
    inputs: Option<Vec<Variable>>,
}

#[derive(Clone, Default)]
pub(crate) struct Storage {
    /// The values of the field that it was made for, if that can be set.
    variable: Option<Variable>,
    /// On a split grid, something that every write replaces. The values may stay as they are on some ranks, but all
    /// must see the same things as stale.
    revision: Option<Variable>,
    /// What was last computed in it.
    computed: Arc<Mutex<Option<(Stamp, Array)>>>,
}

/// What some values were made for and from: a field, and the version of each of its inputs.
#[derive(PartialEq)]
pub(crate) struct Stamp {
    field: u64,
    versions: Vec<Version>,
    /// What ranks exchange in a trace means nothing outside it.
    trace: Option<u64>,
}

impl Stamp {
    fn of(field: &Field, arrays: impl Iterator<Item = Array>) -> Stamp {
        let trace = innermost_trace().filter(|_| field.grid().is_split());
        Stamp { field: field.0.id, versions: arrays.map(|array| array.version()).collect(), trace }
    }
}

impl Storage {
    fn settable(grid: &Grid, values: &Array) -> Storage {
        let revision = grid.is_split().then(|| Variable::new(&Array::scalar(false)));
        Storage { variable: Some(Variable::new(values)), revision, ..Storage::default() }
    }

    fn revise(&self) -> Result<()> {
        self.revision.iter().try_for_each(|revision| revision.set(&Array::scalar(false)))
    }

    fn computed(&self) -> MutexGuard<'_, Option<(Stamp, Array)>> {
        self.computed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    pub fn is_computed(&self) -> bool {
        self.inputs.is_some()
    }

    /// What holds its values, if it can be set.
    fn variable(&self) -> Option<&Variable> {
        self.storage.variable.as_ref().filter(|_| !self.is_computed())
    }

    pub fn held(&self) -> Option<Array> {
        let computed = || Some(self.storage.computed().as_ref()?.1.clone());
        self.storage.variable.as_ref().map(Variable::get).or_else(computed)
    }

    /// The values of `field`, whose store this is, or else the stamp to compute them under.
    pub fn current(&self, field: &Field) -> Result<Array, Stamp> {
        let shared = self.storage.variable.as_ref().map(Variable::get);
        let Some(inputs) = &self.inputs else { return Ok(shared.expect("it can be set")) };
        let stamp = Stamp::of(field, inputs.iter().map(Variable::get));
        match &*self.storage.computed() {
            Some((known, values))
                if *known == stamp && shared.is_none_or(|x| x.version() == values.version()) =>
            {
                Ok(values.clone())
            }
            _ => Err(stamp),
        }
    }

    /// The stamp of what `field` holds, given this rank's `values`.
    pub fn stamp(&self, field: &Field, values: &Array) -> Stamp {
        Stamp::of(field, self.storage.revision.iter().map(Variable::get).chain([values.clone()]))
    }

    pub fn keep_computed(&self, values: &Array, stamp: Stamp) -> Result<()> {
        self.replace(values)?;
        *self.storage.computed() = Some((stamp, values.clone()));
        Ok(())
    }

    /// Has it hold `values`, which are this rank's part.
    pub fn replace(&self, values: &Array) -> Result<()> {
        self.forget()?;
        self.storage.variable.iter().try_for_each(|variable| variable.set(values))
    }

    /// Drops what followed from its values, which are about to change.
    fn forget(&self) -> Result<()> {
        *self.storage.computed() = None;
        self.copies.clear();
        self.storage.revise()
    }
}

impl Field {
    /// A stored field with default [conditions](Condition), which starts as [`set`](Self::set) would make it.
    pub fn new(grid: &Grid, location: [Location; 3], values: impl Into<Operand>) -> Result<Field> {
        Field::with(grid, location, values, Options::default())
    }

    /// A stored field with a name, boundary conditions or a window.
    pub fn with(
        grid: &Grid,
        location: [Location; 3],
        values: impl Into<Operand>,
        options: Options,
    ) -> Result<Field> {
        let like = options.crop(&Field::blank(grid, location, WHOLE))?;
        let field =
            Field::stored(&like, options, Storage::settable(grid, &grid.scalar(0.0)), None)?
                .marked(grid.next_field());
        field.set(values)?;
        fusile::try_eval(field.store().and_then(Store::held).as_slice())?;
        Ok(field)
    }

    /// Replaces the values of a stored field, or of a window on one, but not those of a normal flow.
    /// Under land it holds 0 whatever it is given, and so does a velocity on a shore.
    ///
    /// An expression is taken [at](Self::at) this field's location, and is read whole first, so it
    /// may include this field. Like any array, the new values are computed when they are needed.
    pub fn set(&self, values: impl Into<Operand>) -> Result<()> {
        let mut field = self;
        while let Kind::Window = field.0.kind {
            field = &field.0.operands[0];
        }
        let Some((store, variable)) = field.store().zip(field.variable()) else {
            fail!(
                Value,
                "set: {} follows from other fields, so only they can be set",
                field.title()
            );
        };
        let (halo, written, all) = (Halo { field, store }, self.indices(), field.indices());
        if let Some(axis) = Axis::ALL.into_iter().find(|&k| !region::covers(&all[k], &written[k])) {
            fail!(Index, "set: the window {:?} reaches into the halo along {axis}", written[axis]);
        }
        let values = values.into();
        if let Some(ranks) = self.grid().communicator() {
            ranks.agree_on(label((self.0.digest, values.field().map(|source| source.0.digest))));
        }
        let source =
            values.place(self.grid(), self.location(), &self.0.window)?.brought_to(self.grid())?;
        source.check_grid("set", self.grid())?;
        if written == all {
            return store.replace(&field.prepare(source)?);
        }
        let new = halo.drained(
            source.at(self.location())?.lower(&region::common(&written, &halo.settable()))?,
        )?;
        store.forget()?;
        variable.update(|values| {
            if values.dtype() == DType::Bool {
                *values = values.astype(new.array.dtype());
            }
            if region::is_empty(&new.region) {
                return Ok(());
            }
            values
                .try_slice_mut(region::indices(&new.region, &field.part_indices()))?
                .try_assign(new.array)
        })
    }

    /// What setting all of this stored field to `source` would store.
    pub(crate) fn prepare(&self, source: Field) -> Result<Array> {
        source
            .at(self.location())?
            .lower_for(Halo { field: self, store: self.store().expect("it is stored") })
    }

    /// Its present values on `grid`, if that differs from its own only in how it is split. Otherwise it is itself.
    pub(crate) fn brought_to(self, grid: &Grid) -> Result<Field> {
        if self.grid() == grid || self.grid().unsplit() != grid.unsplit() {
            return Ok(self);
        }
        Field::holding(grid, self.location(), self.0.window.clone(), &self.values()?)
    }

    /// What holds the values of a stored field that can be set, as a [`Library`](fusile::Library) needs.
    pub fn variable(&self) -> Option<&Variable> {
        self.store()?.variable()
    }

    /// Something that changes whenever this stored field is set, on every rank alike.
    pub fn version(&self) -> Option<Version> {
        let Storage { variable, revision, .. } = &self.store()?.storage;
        Some(revision.as_ref().or(variable.as_ref())?.get().version())
    }

    /// This expression with storage and conditions of its own. It is computed when it is read, unless
    /// none of the fields behind it has been set since the last time.
    pub fn computed(&self, options: Options) -> Result<Field> {
        let source = options.crop(self)?;
        Field::stored(&source, options, Storage::default(), Some(&source))
    }

    /// Like [`computed`](Self::computed), but in the storage of `host`, which has the same points.
    ///
    /// `host` may be a computed field that this expression reads, with any stencil. Fields that share
    /// storage take turns in it, and each is computed again when it finds another there.
    pub fn computed_into(&self, host: &Field, options: Options) -> Result<Field> {
        let source = options.crop(self)?;
        host.check_grid("computed", self.grid())?;
        let Some(store) = host.store() else {
            fail!(Value, "computed: an expression has no storage to share");
        };
        if (host.location(), host.indices()) != (source.location(), source.indices()) {
            fail!(Shape, "computed: {source:?} does not have the points of {host:?}");
        }
        let field = Field::stored(&source, options, store.storage.clone(), Some(&source))?;
        let mut inputs = field.store().and_then(|own| own.inputs.as_ref()).into_iter().flatten();
        if inputs.any(|input| Some(input) == store.storage.variable.as_ref()) {
            fail!(
                Value,
                "computed: the expression reads {}, so each result would feed the next. To update \
                 it once, set it.",
                host.title()
            );
        }
        Ok(field)
    }

    /// The computed field at `location` that `function` makes of the values of `arguments`.
    ///
    /// It gets their whole arrays, so it can launch a [kernel](fusile::kernel) of your own. For
    /// points beyond an argument's own, pass a [window](Self::window) that includes them.
    pub fn from_arrays(
        grid: &Grid,
        location: [Location; 3],
        arguments: &[&Field],
        function: impl Fn(&[Array]) -> Result<Array> + Send + Sync + 'static,
        options: Options,
    ) -> Result<Field> {
        arguments.iter().try_for_each(|argument| argument.check_grid("from_arrays", grid))?;
        let window = options.crop(&Field::blank(grid, location, WHOLE))?.0.window.clone();
        let operands = arguments.iter().copied().cloned().collect();
        Field::node(Kind::Whole(Box::new(function)), grid, location, window, operands)
            .computed(options)
    }

    /// A stored field with default conditions, whose values stay as lazy as `array` is.
    pub(crate) fn holding(
        grid: &Grid,
        location: [Location; 3],
        window: Window,
        array: &Array,
    ) -> Result<Field> {
        let like = Field::blank(grid, location, window);
        let whole = Patch { array: like.fit(array, &like.indices())?, region: like.indices() };
        like.filled(whole.part(&like.part_indices()))
    }

    /// The same, for an `array` of this rank's part.
    pub(crate) fn holding_part(
        grid: &Grid,
        location: [Location; 3],
        window: Window,
        array: &Array,
    ) -> Result<Field> {
        let like = Field::blank(grid, location, window);
        like.filled(Patch {
            array: like.fit(array, &like.part_indices())?,
            region: like.part_indices(),
        })
    }

    fn filled(&self, part: Patch) -> Result<Field> {
        let values = self.drained(part, SHORE)?.full()?;
        Field::stored(self, Options::default(), Storage::settable(self.grid(), &values), None)
    }

    /// A field that has the conditions of this stored one, and `value` everywhere.
    pub(crate) fn twin(&self, store: &Store, value: f64) -> Result<Field> {
        let values =
            self.grid().scalar(value).try_broadcast_to(region::shape(&self.part_indices()))?;
        let (walls, shores, storage) =
            (store.walls.clone(), store.shores.clone(), Storage::settable(self.grid(), &values));
        let twin =
            Store { name: None, walls, shores, storage, copies: Copies::default(), inputs: None };
        Ok(self.beside(Kind::Stored(twin), self.0.operands.clone()))
    }

    pub(crate) fn blank(grid: &Grid, location: [Location; 3], window: Window) -> Field {
        Field::node(Kind::Constant(grid.scalar(0.0)), grid, location, window, Vec::new())
    }

    fn stored(
        like: &Field,
        options: Options,
        storage: Storage,
        source: Option<&Field>,
    ) -> Result<Field> {
        let options = options.with_one_bottom(like);
        let (walls, mut operands) = boundary::walls(like, &options.walls)?;
        let shores = Shores::new(like, &options.shores)?;
        operands.extend(source.cloned());
        let inputs = source.map(|source| {
            source
                .walk(|field| &field.0.operands)
                .into_iter()
                .filter_map(|field| field.store().filter(|store| !store.is_computed()))
                .flat_map(|store| store.storage.variable.iter().chain(&store.storage.revision))
                .cloned()
                .collect()
        });
        let kind = Kind::Stored(Store {
            name: options.name,
            walls,
            shores,
            storage,
            copies: Copies::default(),
            inputs,
        });
        Ok(like.beside(kind, operands))
    }
}
