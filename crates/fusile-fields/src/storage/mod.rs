//! Fields that hold their values: those that are set, and those that are computed from others.

mod options;
mod store;

pub use options::Options;
pub(crate) use store::{Stamp, Store};

use crate::field::Kind;
use crate::grid::chart::SHORE;
use crate::halo::Halo;
use crate::lower::Copies;
use crate::region::{self, Patch, WHOLE, Window};
use crate::shore::Shores;
use crate::{Axis, Field, Grid, Location, Operand, boundary};
use fusile::ranks::label;
use fusile::{Array, DType, Result, Variable, Version};
use store::Storage;

pub(crate) type WholeFunction = Box<dyn Fn(&[Array]) -> Result<Array> + Send + Sync>;

impl Field {
    /// A stored field with default [conditions](crate::Condition), which starts as [`set`](Self::set) would make it.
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
        Ok(self.beside(Kind::Stored(twin.into()), self.0.operands.clone()))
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
        let kind = Kind::Stored(Box::new(Store {
            name: options.name,
            walls,
            shores,
            storage,
            copies: Copies::default(),
            inputs,
        }));
        Ok(like.beside(kind, operands))
    }
}
