//! Runs a traced program on values, with no recording and no planning after the first time.

use super::arena::{Arena, Place};
use super::assemble::{Assembler, Parameter, Stored};
use super::capture::Closure;
use super::executable::{Executable, Segment, number_at};
use super::program::{Operand, Value};
use super::variable::Variable;
use super::writes::Writes;
use crate::embedding::{Section, unlocked};
use crate::gpu::Accelerator;
use crate::inspect::Explanation;
use crate::node::{Data, Home, Storage};
use crate::profile::Phase;
use crate::record::{Lazy, evaluate};
use crate::{Device, Error, Memory, default_device, lock};
use fusile_compiler::counted;
use fusile_ir::AxisOrder;
use smallvec::SmallVec;
use std::sync::{Arc, Mutex};

/// A program that is ready to run. Any number of threads may do so at once.
pub struct Replay {
    pub(super) closure: Closure,
    /// The parameters that it writes to. Their new versions are its first results.
    pub(super) written: Vec<usize>,
    pub(super) device: Device,
    /// One for each way in which the parameters have been laid out.
    variants: Mutex<Vec<Arc<Variant>>>,
}

struct Variant {
    /// Those that no replay is using. They are dropped before the code that they have recorded.
    arenas: Mutex<Vec<Arena>>,
    executable: Executable,
    is_brief: bool,
    parameters: Vec<Stored>,
    results: Vec<Stored>,
    /// The parameters of which it may store elements that the function left alone.
    inexact: Vec<usize>,
    /// The places whose buffers a caller lends or takes along.
    emptied: Vec<Place>,
    /// Those of them that the commands expect to be full.
    refilled: Vec<Place>,
}

/// The buffer of a computed `value`, and how it lies, unless it is a number on the host.
#[inline]
fn buffer_of(value: &Lazy) -> Option<(Storage, &AxisOrder)> {
    Storage::of(value.0.data.get().expect("it has been computed"))
}

/// How a computed `value` lies, unless it has no axes.
#[inline]
fn order_of(value: &Lazy) -> Option<&AxisOrder> {
    match value.0.data.get()? {
        Data::Dense(dense) => Some(&dense.order),
        Data::Remote(_, order) => Some(order),
        Data::Scalar(_) => None,
    }
}

fn order_or_none(value: &Lazy) -> AxisOrder {
    order_of(value).cloned().unwrap_or(AxisOrder::row_major(0))
}

/// A place that always holds the computed `value`.
pub(super) fn constant(assembler: &mut Assembler, value: &Lazy) -> Result<Stored, Error> {
    let on_host = || value.dense().map(|dense| Storage::Host(dense.memory));
    let storage = buffer_of(value).map_or_else(on_host, |buffer| Ok(buffer.0))?;
    Ok(Stored { place: assembler.constant(storage, value.0.bytes())?, order: order_or_none(value) })
}

impl Replay {
    /// For a `closure` whose first results are the new versions of the parameters that are `written`.
    pub fn new(closure: Closure, written: Vec<usize>) -> Result<Replay, Error> {
        let device = closure.home.device()?.map_or_else(default_device, Ok)?;
        evaluate(&closure.captured.iter().collect::<Vec<_>>())?;
        Ok(Replay { closure, written, device, variants: Mutex::default() })
    }

    /// Whether it writes to the parameter with this `number`.
    #[inline]
    pub fn writes(&self, number: usize) -> bool {
        self.written.contains(&number)
    }

    /// The variables that it reads or sets.
    pub fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.closure.variables.iter().map(|variable| &variable.0)
    }

    /// Whether those have the dtypes and the shapes that they had, after so many `arguments`.
    #[inline]
    pub fn suits_its_variables(&self, arguments: usize) -> bool {
        (arguments as Value..).zip(self.variables().map(Variable::get)).all(|(parameter, value)| {
            self.closure.program.type_of(parameter) == (value.dtype(), value.shape())
        })
    }

    /// Replaces the `arguments` that it writes to, and returns its other results. They have the types of the
    /// placeholders. After a failure, each has one of the versions that it had before the failing line.
    pub fn run(&self, arguments: &mut [&mut Lazy]) -> Result<SmallVec<[Lazy; 2]>, Error> {
        if self.closure.variables.is_empty() {
            return self.run_on(arguments);
        }
        let mut results = self.with_variables(arguments, |all| self.run_on(all))?;
        for (variable, _) in self.closure.variables.iter().rev().filter(|variable| variable.1) {
            variable.update(|value| *value = results.pop().expect("it is a result"))?;
        }
        Ok(results)
    }

    /// What `work` makes of `arguments`, followed by the variables' values.
    fn with_variables<T>(
        &self,
        arguments: &mut [&mut Lazy],
        work: impl FnOnce(&mut [&mut Lazy]) -> T,
    ) -> T {
        let mut values: Vec<Lazy> = self.variables().map(Variable::get).collect();
        work(&mut arguments.iter_mut().map(|x| &mut **x).chain(&mut values).collect::<Vec<_>>())
    }

    #[inline]
    fn run_on(&self, arguments: &mut [&mut Lazy]) -> Result<SmallVec<[Lazy; 2]>, Error> {
        if !arguments.iter().all(|argument| argument.is_computed()) {
            evaluate(&arguments.iter().map(|argument| &**argument).collect::<Vec<_>>())?;
        }
        let (_section, _phase) = (Section::enter(), Phase::Running.enter());
        let variant = self.variant(arguments)?;
        let Variant { executable, arenas, .. } = &*variant;
        let spare = lock(arenas).pop();
        let mut arena = spare.map_or_else(|| executable.new_arena(), Ok)?;
        for (number, (argument, Stored { place, .. })) in
            arguments.iter_mut().zip(&variant.parameters).enumerate()
        {
            self.bind(&mut arena, (*place, executable.gpu), argument, self.writes(number))?;
        }
        for &place in &variant.refilled {
            arena.fill(place, executable.sizes[place as usize], executable.is_all_kernels)?;
        }
        // SAFETY: the arena is the executable's, and a parameter that is written has a buffer of its own.
        let mut run = || unsafe { executable.run(&mut arena) };
        if variant.is_brief { run() } else { unlocked(run) }?;

        let mut results = self.results(&variant, &mut arena)?;
        lock(arenas).push(arena);
        for (&number, version) in self.written.iter().zip(results.drain(..self.written.len())) {
            *arguments[number] = version;
        }
        Ok(results)
    }

    #[inline]
    fn variant(&self, arguments: &[&mut Lazy]) -> Result<Arc<Variant>, Error> {
        let suits = |variant: &&Arc<Variant>| {
            let mut pairs = arguments.iter().zip(&variant.parameters);
            pairs.all(|(argument, stored)| {
                order_of(argument).is_none_or(|order| *order == stored.order)
            })
        };
        if let Some(variant) = lock(&self.variants).iter().find(suits) {
            return Ok(variant.clone());
        }
        let variant = Arc::new(unlocked(|| self.prepare(arguments))?);
        lock(&self.variants).push(variant.clone());
        Ok(variant)
    }

    #[cold]
    fn prepare(&self, arguments: &[&mut Lazy]) -> Result<Variant, Error> {
        let (_phase, mut assembler) =
            (Phase::Planning.enter(), Assembler::new(self.device.open()?));
        let parameters: Vec<Stored> = arguments
            .iter()
            .map(|x| Stored { place: assembler.outside(x.0.bytes()), order: order_or_none(x) })
            .collect();
        let results = self.assemble(&mut assembler, &parameters)?;
        let is_exact = |&(loan, &number): &(usize, &usize)| {
            let (program, place) = (&self.closure.program, parameters[number].place);
            let writes = Writes::behind(program, program.results[loan].value());
            let is_in_place = results[loan].place == place && !assembler.rewritten.contains(&place);
            writes == Writes::All || writes == Writes::Parts && is_in_place
        };
        let inexact =
            self.written.iter().enumerate().filter(|x| !is_exact(x)).map(|x| *x.1).collect();
        let mut executable = assembler.executable;
        executable.is_all_kernels =
            executable.segments.iter().flat_map(|x| &x.plan.steps).all(|x| x.call.is_none());

        // A number on the host is copied, and its buffer serves again.
        let is_moved = |Stored { place, order }: &&Stored| {
            (executable.gpu.is_some() || order.iter().len() > 0)
                && executable.constants.iter().all(|constant| constant.0 != *place)
        };
        let emptied: Vec<Place> =
            results.iter().chain(&parameters).filter(is_moved).map(|x| x.place).collect();
        let refilled = emptied.iter().filter(|x| executable.kept.contains(x)).copied().collect();
        let (is_brief, arenas) = (executable.is_brief(), Mutex::default());
        Ok(Variant {
            executable,
            is_brief,
            parameters,
            results,
            inexact,
            emptied,
            refilled,
            arenas,
        })
    }

    /// Adds its commands to `assembler`, given its `parameters` but for what it captured. Returns its results.
    pub(super) fn assemble(
        &self,
        assembler: &mut Assembler,
        parameters: &[Stored],
    ) -> Result<Vec<Stored>, Error> {
        if self.device == Device::Cpu {
            self.written.iter().for_each(|&number| assembler.lend(parameters[number].place));
        }
        let captured = self.closure.captured.iter().map(|value| constant(assembler, value));
        let all = parameters.iter().cloned().map(Ok).chain(captured);
        let all = all.map(|stored| Ok(Parameter { stored: stored?, is_donated: false }));
        let all = all.collect::<Result<_, Error>>()?;
        assembler.program(&self.closure.program, all)
    }

    /// Puts `argument` at `place`. If it `is_written` on the CPU, that is a buffer which nothing else can see.
    #[inline]
    fn bind(
        &self,
        arena: &mut Arena,
        (place, gpu): (Place, Option<&'static Accelerator>),
        argument: &mut Lazy,
        is_written: bool,
    ) -> Result<(), Error> {
        if let Some(number) = argument.known_scalar() {
            let bytes = &mut [0; 16][..number.dtype().size()];
            number.write(bytes);
            return arena.fill(place, bytes.len(), false).and_then(|()| arena.write(place, bytes));
        }
        let (is_lent, is_sole) =
            (is_written && gpu.is_none(), is_written && argument.owns_its_buffer());
        let (mut storage, order) = buffer_of(argument).expect("it is no number");
        if argument.0.size() > 0 {
            storage.bring_to(gpu)?;
        }
        if is_lent && is_sole {
            // What was known of the old version will not hold of its buffer.
            let data = storage.clone().into_data(argument.dtype(), order.clone());
            *argument = Lazy::computed(argument.dtype(), argument.shape(), argument.0.home, data);
        } else if is_lent {
            storage = Storage::Host(Memory::copy_of(storage.host().bytes())?.into());
        }
        arena.put(place, storage);
        Ok(())
    }

    /// Takes the results out of `arena`, and the arguments.
    #[inline]
    fn results(&self, variant: &Variant, arena: &mut Arena) -> Result<SmallVec<[Lazy; 2]>, Error> {
        let (program, is_remote) = (&self.closure.program, variant.executable.gpu.is_some());
        let mut results = SmallVec::new();
        for (&result, Stored { place, order }) in program.results.iter().zip(&variant.results) {
            let (dtype, shape) = program.type_of_operand(result);
            let data = match result {
                Operand::Scalar(number) => Data::Scalar(number),
                _ if shape.is_empty() && !is_remote => {
                    Data::Scalar(number_at(arena, *place, dtype)?)
                }
                _ => arena.get(*place).clone().into_data(dtype, order.clone()),
            };
            results.push(Lazy::computed(dtype, shape, Home::On(self.device), data));
        }
        variant.emptied.iter().for_each(|&place| arena.clear(place));
        Ok(results)
    }

    /// The variant that would run on `arguments`.
    fn variant_for(&self, arguments: &mut [&mut Lazy]) -> Result<Arc<Variant>, Error> {
        self.with_variables(arguments, |all| {
            evaluate(&all.iter().map(|argument| &**argument).collect::<Vec<_>>())?;
            self.variant(all)
        })
    }

    pub(super) fn inexactly_written(
        &self,
        arguments: &mut [&mut Lazy],
    ) -> Result<Vec<usize>, Error> {
        Ok(self.variant_for(arguments)?.inexact.clone())
    }

    /// The plans with which it would run on `arguments`. Each is shown once, however often it recurs.
    pub fn explain(&self, arguments: &mut [&mut Lazy]) -> Result<Explanation, Error> {
        let variant = self.variant_for(arguments)?;
        let Executable { segments, launches, loops, gpu, .. } = &variant.executable;
        let mut distinct: Vec<(&Segment, usize)> = Vec::new();
        for segment in segments {
            match distinct.iter_mut().find(|known| Arc::ptr_eq(&known.0.plan, &segment.plan)) {
                Some(known) => known.1 += 1,
                None => distinct.push((segment, 1)),
            }
        }
        let kernels = segments.iter().map(|segment| segment.plan.steps.len()).sum();
        let (plans, brief) = (counted(distinct.len(), "plan"), launches.len());
        let mut text = format!(
            "a replay of {} from {plans}; {brief} are called directly\n",
            counted(kernels, "kernel")
        );
        if !loops.is_empty() {
            text += &format!("{} will be native code once hot\n", counted(loops.len(), "loop"));
        }
        let target = gpu.map(|gpu| gpu.backend.gpu().target);
        for (segment, uses) in distinct {
            text += &if uses > 1 { format!("\n{uses} times: ") } else { "\n".into() };
            let (graph, lines) = (&segment.graph, |nodes| segment.lines(nodes));
            let written = segment.plan.explain(
                &mut text,
                graph,
                &segment.symbols,
                (self.device, target),
                |_, _| String::new(),
                lines,
            );
            written.expect("a string takes any text");
        }
        Ok(Explanation { kernels, text, code: String::new() })
    }
}
