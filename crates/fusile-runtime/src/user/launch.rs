//! One launch of a user's kernel: what it reaches, where that lies, and the call that says so.
//!
//! An array that it stores to is a result that starts out as the old version. The evaluator lets the
//! kernel have that buffer if nothing else can see it, and otherwise makes a copy. A launch that can
//! fail keeps hold of the old version, so that an index out of range leaves every array as it was.

use super::merge::{Copies, merge_log};
use super::ports::Ports;
use super::strided::{Covers, Strided, zeros};
use super::{Specialisation, UserOperand, blocks};
use crate::launch::scalar_number;
use crate::node::Home;
use crate::record::{Lazy, device_for, evaluate};
use crate::session::Session;
use crate::trace::require;
use crate::{Device, Error};
use fusile_compiler::Processor;
use fusile_compiler::footprint::{Footprint, Given, Refusal, Version};
use fusile_compiler::user::{Argument, Merging, Variant};
use fusile_ir::launch::Source;
use fusile_ir::program::Program;
use fusile_ir::{AxisOrder, DType, Elementwise, Reduction, Scalar, Strides, View, element_count};
use smallvec::SmallVec;

pub struct Launch<'a> {
    program: &'a Program,
    pub processor: Processor,
    device: Device,
    home: Home,
    given: SmallVec<[Given<'a>; 8]>,
    footprint: Footprint,
    parameters: Vec<Parameter>,
}

#[derive(Default)]
struct Parameter {
    old: Strided,
    /// Whether nothing else could see its buffer when the launch began.
    owns_its_buffer: bool,
    /// If it has a counted log: where each iteration's entries end, and how many there are in all.
    counted: Option<(Lazy, usize)>,
}

/// What a call is recorded for.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// The trial run that [counts](Merging::CountedLog) the logs' entries.
    Counting,
    Real,
    /// It will not be run, so its results start out as nothing.
    Explained,
}

/// A recorded call, and which of its results is what.
pub struct Call {
    pub results: Vec<Lazy>,
    /// For each parameter that is stored to.
    targets: Vec<Option<Target>>,
    failures: Option<u16>,
}

/// Where the stores to one array go.
struct Target {
    result: u16,
    offset: isize,
    strides: Strides,
    kind: TargetKind,
}

enum TargetKind {
    /// The array's new version, which starts out as the operand `donor`, if there is one.
    Version {
        donor: Option<u16>,
    },
    Copies(Copies),
    /// The values of a log. In a trial run, each iteration's count goes to a result too.
    Log {
        entries: usize,
        positions: u16,
        counts: Option<u16>,
    },
}

impl<'a> Launch<'a> {
    /// Computes the operands, since their layouts decide the code, unless there are no iterations.
    pub fn new(
        program: &'a Program,
        operands: &[UserOperand<'a>],
    ) -> Result<Option<Launch<'a>>, Error> {
        let given: SmallVec<[Given; 8]> = operands.iter().map(UserOperand::given).collect();
        let arrays = || operands.iter().enumerate().filter_map(|(at, x)| Some((at, x.array()?)));
        let bases: SmallVec<[&Lazy; 8]> = arrays().map(|(_, (base, _))| base).collect();
        let (device, home) = (device_for(&bases)?, Lazy::home_of(&bases));
        let gpu = device.open()?.map(|gpu| gpu.gpu()).transpose()?;
        if gpu.is_some() {
            let dtypes = program.values.iter().map(|value| value.1);
            dtypes
                .chain(program.parameters.iter().map(|x| x.dtype))
                .try_for_each(|x| device.require(x))?;
        }
        let footprint =
            Footprint::of(program, &given).map_err(|refusal| refuse(program, refusal))?;
        if footprint.iterations() == 0 {
            return Ok(None);
        }
        let is_needed = |at: usize, base: &Lazy, view: &View| {
            let is_replaced = footprint.arrays[at].is_replaced && view.is_whole();
            let is_read =
                program.sites_of(at).next().is_some() || program.parameters[at].rank.is_none();
            is_read && (base.is_computed() || !is_replaced)
        };
        let needed =
            arrays().filter(|&(at, (base, view))| is_needed(at, base, view) && !base.is_traced());
        evaluate(&needed.map(|(_, (base, _))| base).collect::<SmallVec<[&Lazy; 8]>>())?;

        let mut parameters: Vec<Parameter> =
            operands.iter().map(|_| Parameter::default()).collect();
        for (at, (base, view)) in arrays() {
            parameters[at].owns_its_buffer = base.owns_its_buffer();
            parameters[at].old = if is_needed(at, base, view) {
                Strided::of(base, view)?
            } else {
                Strided::replacing(base)
            };
        }
        let processor = Session::current().evaluator.processor(gpu);
        Ok(Some(Launch { program, processor, device, home, given, footprint, parameters }))
    }

    pub fn variant(&self) -> Variant {
        let strides = |array: usize| &self.parameters[array].old.strides;
        let target = (&self.processor, Session::current().config().tuning());
        Variant::of(self.program, &self.given, &self.footprint, strides, target)
    }

    fn dtype(&self, array: usize) -> DType {
        self.program.parameters[array].dtype
    }

    fn copies(&self, array: usize, blocks: i64) -> Copies {
        Copies::new(self.dtype(array), self.given[array].shape(), blocks as usize, self.device)
    }

    /// How many blocks the iterations fall into. On a GPU each is a thread's.
    pub fn blocks(&self, Specialisation { variant, cost, arguments, .. }: &Specialisation) -> i64 {
        if self.device != Device::Cpu {
            let tuning = Session::current().config().tuning();
            return variant.threads(self.program, &self.given, &self.footprint, tuning) as i64;
        }
        let Some(cost) = cost else { return 1 };
        let number = |&argument: &Argument| match argument {
            Argument::Origin(array, _) => {
                (element_count(&self.parameters[array].old.shape) * self.dtype(array).size()) as f64
            }
            Argument::Scalar(number, part) => {
                let value = self.given[number].scalar().expect("it is a scalar");
                scalar_number(value.dtype().real(), value.parts()[part])
            }
            _ => self.size(argument, 1).unwrap_or(0) as f64,
        };
        let cycles = cost.estimate(&arguments.iter().map(number).collect::<Vec<_>>(), 0..1).cycles;
        let bytes = |array| self.copies(array, 1).block_stride() * self.dtype(array).size();
        let bytes: usize = variant.merged_by(Merging::Copies).map(bytes).sum();
        blocks::count(self.footprint.iterations(), cycles, bytes as f64)
    }

    /// The value of `argument`, if it is an integer that follows from the old versions.
    fn size(&self, argument: Argument, blocks: i64) -> Option<i64> {
        let region = |array: usize, axis: usize| &self.footprint.arrays[array].region[axis];
        Some(match argument {
            Argument::Extent(array, axis) => self.given[array].shape()[axis] as i64,
            Argument::Stride(array, _, axis) => self.parameters[array].old.strides[axis] as i64,
            Argument::RegionStep(array, axis, along) => region(array, axis).steps[along],
            Argument::RegionEnd(array, axis, false) => region(array, axis).low,
            Argument::RegionEnd(array, axis, true) => region(array, axis).high,
            Argument::BlockLen => blocks::len(self.footprint.iterations(), blocks),
            Argument::Blocks => blocks,
            Argument::BlockStride(array) => self.copies(array, blocks).block_stride() as i64,
            _ => return None,
        })
    }

    /// Whether the kernel reads the version of `array` from before the launch.
    fn reads_old(&self, array: usize) -> bool {
        self.program
            .sites_of(array)
            .any(|(site, _)| self.footprint.sites[site].version != Version::New)
    }

    /// Adds the results that the stores to `array` go to. Its `base` has so many elements.
    fn target(
        &self,
        ports: &mut Ports,
        (array, base_len): (usize, usize),
        (variant, blocks): (&Variant, i64),
        pass: Pass,
    ) -> Result<Option<Target>, Error> {
        let Some(combine) = self.program.stores(array) else { return Ok(None) };
        let (dtype, shape, iterations) =
            (self.dtype(array), self.given[array].shape(), self.footprint.iterations() as usize);
        let Parameter { old, owns_its_buffer, counted } = &self.parameters[array];
        let contents = |vector: Lazy| (pass != Pass::Explained).then_some(vector);
        let (result, offset, strides, kind) = match combine.zip(variant.merging(array)) {
            Some((combine, Merging::Copies)) if blocks > 1 => {
                let copies = self.copies(array, blocks);
                let blank = copies.blank(combine.identity(dtype))?;
                let result = ports.result(dtype, blank.0.size(), contents(blank));
                (result, 0, copies.strides(shape), TargetKind::Copies(copies))
            }
            Some((_, merging @ (Merging::Log | Merging::CountedLog))) => {
                let entries = match merging {
                    Merging::Log => {
                        iterations.saturating_mul(self.program.stores_to(array).count())
                    }
                    _ => counted.as_ref().map_or(0, |counted| counted.1),
                };
                let is_uncounted = merging == Merging::CountedLog && counted.is_none();
                let counts = is_uncounted.then(|| ports.result(DType::Int64, iterations, None));
                let kind = TargetKind::Log {
                    entries,
                    positions: ports.result(DType::Int64, entries, None),
                    counts,
                };
                (
                    ports.result(dtype, entries, None),
                    0,
                    AxisOrder::row_major(shape.len()).strides(shape),
                    kind,
                )
            }
            _ => {
                // Elements that are all replaced are not worth a copy.
                let is_replaced =
                    self.footprint.arrays[array].is_replaced && element_count(shape) == base_len;
                let is_free = *owns_its_buffer && pass == Pass::Real && !variant.can_fail();
                let donor = old.vector.clone().filter(|_| is_free || !is_replaced);
                let result = ports.shaped_result(dtype, &old.shape, donor.and_then(contents));
                (
                    result,
                    old.offset,
                    old.strides.clone(),
                    TargetKind::Version { donor: ports.donor(result) },
                )
            }
        };
        Ok(Some(Target { result, offset, strides, kind }))
    }

    pub fn record(
        &self,
        special: &Specialisation,
        operands: &[UserOperand],
        pass: Pass,
    ) -> Result<Call, Error> {
        let (mut ports, blocks, mut failures) = (Ports::default(), self.blocks(special), None);
        let target = |(array, operand): (usize, &UserOperand)| {
            let base_len = operand.array().map_or(0, |(base, _)| base.0.size());
            self.target(&mut ports, (array, base_len), (&special.variant, blocks), pass)
        };
        let targets = operands.iter().enumerate().map(target).collect::<Result<Vec<_>, _>>()?;
        // An old version that is never read is not passed, or the new one could not have its buffer.
        let written = |array: usize, version| {
            targets[array].as_ref().filter(|_| version == Version::New || !self.reads_old(array))
        };
        let log = |array: usize| match targets[array].as_ref().map(|target| &target.kind) {
            Some(&TargetKind::Log { positions, counts, .. }) => (positions, counts),
            _ => unreachable!("it has a log"),
        };
        for &argument in &special.arguments {
            let (source, size) = match argument {
                Argument::Scalar(number, part) => {
                    let value = self.given[number].scalar().expect("it is a scalar");
                    (Source::Scalar(ports.scalar(value), part as u8), 0)
                }
                Argument::Origin(array, version) => {
                    let (old, size) =
                        (&self.parameters[array].old, self.dtype(array).size() as i64);
                    match written(array, version) {
                        Some(new) => (Source::Result(new.result), new.offset as i64 * size),
                        None => {
                            let operand = ports.read(old.vector.as_ref().expect("it is read"));
                            (Source::Operand(operand), old.offset as i64 * size)
                        }
                    }
                }
                Argument::Stride(array, version, axis) => {
                    let old = &self.parameters[array].old.strides;
                    (
                        Source::Size,
                        written(array, version).map_or(old, |new| &new.strides)[axis] as i64,
                    )
                }
                Argument::LogPositions(array) => (Source::Result(log(array).0), 0),
                Argument::LogEnds(array) => match &self.parameters[array].counted {
                    Some((ends, _)) => (Source::Operand(ports.read(ends)), 0),
                    None => (Source::Result(log(array).1.expect("it is being counted")), 0),
                },
                Argument::IsCounting => (Source::Size, (pass == Pass::Counting).into()),
                Argument::Failures => {
                    let len = 1 + 2 * special.checks.len();
                    let blank =
                        (pass != Pass::Explained).then(|| zeros(DType::Int64, len)).transpose()?;
                    (Source::Result(*failures.insert(ports.result(DType::Int64, len, blank))), 0)
                }
                _ => (Source::Size, self.size(argument, blocks).expect("the rest are sizes")),
            };
            ports.slot(source, size);
        }
        let units = match &self.processor {
            Processor::Gpu(gpu) => (blocks as u64).div_ceil(gpu.threads as u64) as i64,
            Processor::Cpu(_) if special.variant.has_copies() => blocks,
            Processor::Cpu(_) => self.footprint.iterations(),
        };
        Ok(Call { results: ports.call(&special.code, units, self.home), targets, failures })
    }

    /// The error for the first check that `call` failed, if it did.
    pub fn check(
        &self,
        Specialisation { checks, .. }: &Specialisation,
        call: &Call,
    ) -> Result<(), Error> {
        let Some(failures) = call.failures.filter(|_| !checks.is_empty()) else { return Ok(()) };
        let failures = &call.results[usize::from(failures)];
        let complaint = |check: usize| {
            let ([array, axis], Program { name, parameters, .. }) = (checks[check], self.program);
            let (name, shape) = (name.clone(), self.given[array].shape());
            let place =
                format!("axis {axis} of {}, whose shape is {shape:?}", parameters[array].name);
            move |index: i64| {
                Error::Index(format!(
                    "{name}: index {index} is out of range for {place}. Nothing was written."
                ))
            }
        };
        if failures.is_traced() {
            let word = |at| failures.view(&View::whole(failures.shape()).index(0, at));
            let zero = Lazy::scalar(Scalar::from_i64(DType::Int64, 0));
            return (0..checks.len()).try_for_each(|check| {
                let holds = Lazy::elementwise(Elementwise::Equal, &[&word(2 * check + 1), &zero]);
                let complain = complaint(check);
                require(&holds, &[word(2 * check + 2)], move |x| complain(x[0].parts()[0] as i64))
            });
        }
        let failures = failures.dense()?.memory;
        let words: &[i64] = bytemuck::cast_slice(failures.bytes());
        let failed = (0..checks.len()).find(|check| words[2 * check + 1] != 0);
        failed.map_or(Ok(()), |check| Err(complaint(check)(words[2 * check + 2])))
    }

    /// Turns the iterations' counts in a `trial` into the ends of their entries.
    pub fn sum_counts(&mut self, trial: &Call) -> Result<(), Error> {
        for (parameter, target) in self.parameters.iter_mut().zip(&trial.targets) {
            if let Some(Target { kind: TargetKind::Log { counts: Some(counts), .. }, .. }) = target
            {
                let ends = trial.results[usize::from(*counts)].scan(Reduction::Sum, 0);
                evaluate(&[&ends])?;
                let last = ends.view(&View::whole(ends.shape()).index(0, ends.shape()[0] - 1));
                let entries = Scalar::read(DType::Int64, last.dense()?.memory.bytes()).parts()[0];
                parameter.counted = Some((ends, entries as usize));
            }
        }
        Ok(())
    }

    /// Runs `call`, and makes what it wrote the operands' new versions.
    pub fn commit(
        mut self,
        special: &Specialisation,
        call: Call,
        operands: &mut [UserOperand],
    ) -> Result<(), Error> {
        self.parameters.iter_mut().for_each(|parameter| parameter.old.vector = None);
        let mut outputs: SmallVec<[_; 4]> = (operands.iter_mut().zip(&call.targets).enumerate())
            .filter_map(|(array, (operand, target))| match operand {
                UserOperand::Output(base, view) => {
                    Some((array, &mut **base, *view, target.as_ref()?))
                }
                _ => None,
            })
            .collect();
        // An old version that is let go of now can be overwritten in place.
        let given_up = |array: usize, target: &Target| match (
            &target.kind,
            &self.parameters[array].old.covers,
        ) {
            (TargetKind::Version { donor }, Covers::Base(_)) if !special.variant.can_fail() => {
                *donor
            }
            _ => None,
        };
        for (array, base, _, target) in &mut outputs {
            if given_up(*array, target).is_some() {
                **base = call.results[usize::from(target.result)].clone();
            }
        }
        let known = call.results.iter().filter(|result| !result.is_traced());
        if let Err(error) = evaluate(&known.collect::<SmallVec<[&Lazy; 4]>>()) {
            let old = Lazy::operands_of(&call.results[0].0);
            for (array, base, view, target) in outputs {
                if let Some(donor) = given_up(array, target) {
                    self.parameters[array].old.commit(&old[usize::from(donor)], base, view);
                }
            }
            return Err(error);
        }
        self.check(special, &call)?;

        let result = |number: u16| &call.results[usize::from(number)];
        for (array, base, view, target) in outputs {
            let combine = || self.program.stores(array).flatten().expect("it is merged");
            match target.kind {
                TargetKind::Version { .. } => {
                    self.parameters[array].old.commit(result(target.result), base, view)
                }
                TargetKind::Copies(copies) => {
                    copies.merge(result(target.result), combine(), base, view)
                }
                TargetKind::Log { entries: 0, .. } => {}
                TargetKind::Log { positions, .. } => {
                    merge_log([positions, target.result].map(result), combine(), base, view)
                }
            }
        }
        Ok(())
    }
}

fn refuse(program: &Program, refusal: Refusal) -> Error {
    let name = &program.name;
    Error::Refused(match refusal {
        Refusal::TooManyIterations => {
            format!("{name}: the parallel loop has 2^62 iterations or more")
        }
        Refusal::UnknownExtent => {
            format!(
                "{name}: a traced number decides the parallel loop's extent. Pass it as an int."
            )
        }
        Refusal::Race { array, axis } => format!(
            "{name}: iterations that differ along axis {axis} of the parallel loop may store to the same element \
             of {}. Index it with the loop's own indices, or store with a combining operation such as add.",
            program.parameters[array].name
        ),
    })
}
