//! Prints executables as the tables that `player.h` declares.

use super::interface::element_type;
use super::refused;
use crate::Error;
use crate::launch::Loop;
use crate::trace::arena::{NOWHERE, Place};
use crate::trace::executable::{Command, Executable, Launch, Segment};
use crate::trace::program::Complaint;
use fusile_compiler::Call;
use fusile_ir::kernel::Kernel;
use fusile_ir::program::Combine;
use fusile_ir::{DType, Routine, Scalar, element_count};
use rustc_hash::FxHashMap;
use std::hash::Hash;
use std::sync::Arc;

/// Where a parameter of the library is before the commands, and after them if it is written.
pub struct Binding {
    pub before: Option<Place>,
    pub after: Option<Place>,
}

/// Things that the cases share, each with a number.
struct Numbered<T>(FxHashMap<T, usize>);

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Numbered(FxHashMap::default())
    }
}

impl<T: Hash + Eq> Numbered<T> {
    fn number(&mut self, thing: T) -> usize {
        let next = self.0.len();
        *self.0.entry(thing).or_insert(next)
    }

    fn in_order(&self) -> Vec<&T> {
        let mut all: Vec<_> = self.0.iter().collect();
        all.sort_by_key(|thing| thing.1);
        all.into_iter().map(|thing| thing.0).collect()
    }
}

#[derive(Default)]
pub struct Tables {
    kernels: Numbered<Arc<Kernel>>,
    constants: Numbered<Vec<u8>>,
    /// Those of each case.
    sizes: Vec<Vec<usize>>,
    cases: String,
}

/// A C array of `items`, which may be none.
fn array(ty: &str, items: impl Iterator<Item = String>) -> String {
    let items: String = items.map(|item| item + ",\n").collect();
    format!("(const {ty}[]){{\n{items}{}}}", if ty.starts_with("struct") { "{0}" } else { "0" })
}

/// A C string of any `bytes`.
fn string(bytes: &[u8]) -> String {
    let escaped = |line: &[u8]| line.iter().map(|byte| format!("\\{byte:o}")).collect::<String>();
    format!("\"{}\"", bytes.chunks(256).map(escaped).collect::<Vec<_>>().join("\"\n\""))
}

impl Tables {
    pub fn kernels(&self) -> Vec<&Arc<Kernel>> {
        self.kernels.in_order()
    }

    pub fn sizes(&self) -> &[Vec<usize>] {
        &self.sizes
    }

    pub fn add(
        &mut self,
        sizes: &[(&str, usize)],
        executable: &Executable,
        bindings: &[Binding],
    ) -> Result<(), Error> {
        let commands = executable.commands.iter().map(|command| self.command(executable, command));
        let commands =
            array("struct fusile_command", commands.collect::<Result<Vec<_>, _>>()?.into_iter());
        let mut places: Vec<_> =
            executable.sizes.iter().map(|bytes| (bytes, false, "0".to_owned())).collect();
        executable.kept.iter().for_each(|&place| places[place as usize].1 = true);
        for (place, storage) in &executable.constants {
            let number = self.constants.number(storage.host().bytes().into());
            places[*place as usize].2 = format!("fusile_constant{number}");
        }
        let places = places
            .iter()
            .map(|(bytes, is_small, constant)| format!("{{{bytes}, {is_small}, {constant}}}"));
        let bindings = bindings.iter().map(|Binding { before, after }| {
            format!("{{{}, {}}}", before.unwrap_or(NOWHERE), after.unwrap_or(NOWHERE))
        });
        self.cases += &format!(
            "{{{}, {}, {}, {}, {commands}}},\n",
            array("int64_t", sizes.iter().map(|size| size.1.to_string())),
            array("struct fusile_binding", bindings),
            executable.sizes.len(),
            array("struct fusile_place", places),
        );
        self.sizes.push(sizes.iter().map(|size| size.1).collect());
        Ok(())
    }

    pub fn print(&self) -> String {
        let kernels = (0..self.kernels.0.len())
            .map(|number| format!("fusile_kernel fusile_kernel{number};\n"));
        let constants = self.constants.in_order().into_iter().enumerate().map(|(number, bytes)| {
            format!(
                "static const _Alignas(64) char fusile_constant{number}[] =\n{};\n",
                string(bytes)
            )
        });
        kernels.chain(constants).collect::<String>()
            + &format!(
                "static const struct fusile_case fusile_cases[] = {{\n{}{{0}}}};\n",
                self.cases
            )
    }

    fn command(&mut self, executable: &Executable, command: &Command) -> Result<String, Error> {
        let plain =
            |op: &str, [one, other]: [u32; 2]| format!("{{FUSILE_{op}, {{{one}, {other}}}, 0}}");
        Ok(match *command {
            Command::Allocate(place) => plain("ALLOCATE", [place, 0]),
            Command::Release(place) => plain("RELEASE", [place, 0]),
            Command::Swap(places) => plain("SWAP", places),
            Command::Jump { unless, to } => plain("JUMP", [unless.unwrap_or(NOWHERE), to]),
            Command::Again { .. } => unreachable!("a library has no native loops"),
            Command::Post(_) | Command::Await => {
                let why = "export: a library has no MPI, so it cannot step fields on a grid that is split among ranks";
                return Err(Error::Trace(why.into()));
            }
            Command::Check(ref check) => {
                let (complaint, numbers) = &**check;
                let evidence = numbers
                    .get(1)
                    .filter(|number| number.1 == DType::Int64)
                    .map_or(NOWHERE, |x| x.0);
                format!(
                    "{{FUSILE_CHECK, {{{}, {evidence}}}, {}}}",
                    numbers[0].0,
                    message(complaint, numbers)
                )
            }
            Command::Step { segment, step, ref launches } => {
                let segment = &executable.segments[segment as usize];
                if let Some(call) = &segment.plan.steps[step as usize].call {
                    return routine(segment, call);
                }
                let launches =
                    executable.launches_in(launches).iter().map(|x| self.launch(executable, x));
                format!("{{FUSILE_LAUNCH, {{0}}, {}}}", array("struct fusile_launch", launches))
            }
        })
    }

    fn launch(&mut self, executable: &Executable, launch: &Launch) -> String {
        let (number, slots) =
            (self.kernels.number(launch.kernel.kernel.clone()), executable.slots_of(launch));
        let (Loop { units, grain, scratch_bytes }, nanoseconds) =
            (launch.shape, launch.nanoseconds as i64);
        let words: String =
            slots.iter().map(|(place, offset)| format!("{place}, {offset}u, ")).collect();
        format!(
            "{{fusile_kernel{number}, {units}, {grain}, {scratch_bytes}, {nanoseconds}, {}, (const uint64_t[]){{{words}0}}}}",
            slots.len()
        )
    }
}

/// What `complaint` says, as a format for its evidence. That is found by giving it a number that nothing else has.
fn message(complaint: &Complaint, numbers: &[(Place, DType)]) -> String {
    const MARK: i64 = 7_777_777_777_777_777_777;
    let evidence: Vec<Scalar> =
        numbers[1..].iter().map(|number| Scalar::from_i64(number.1, MARK)).collect();
    string(
        complaint(&evidence)
            .to_string()
            .replace('%', "%%")
            .replace(&MARK.to_string(), "%lld")
            .as_bytes(),
    )
}

/// The command for one of the routines that the player has.
fn routine(segment: &Segment, Call { routine, operands, results }: &Call) -> Result<String, Error> {
    let dtype = segment.graph[operands[0]].dtype;
    let [first, last, result] =
        [operands[0], operands[operands.len() - 1], results[0]].map(|x| segment.shape(x));
    let (len, size) = (first.last().copied().unwrap_or(1), element_count(&first));
    let (function, numbers) = match *routine {
        Routine::Scatter { axes, combine } => {
            let (rows, count) =
                (element_count(&first[..axes.into()]), element_count(&segment.shape(operands[1])));
            let (parts, is_for_all) =
                (dtype.size() / dtype.real().size(), element_count(&last) == size / rows);
            let merge = match combine {
                None => "put",
                Some(Combine::Add) if dtype != DType::Bool => "add",
                Some(Combine::Min) => "min",
                Some(_) => "max",
            };
            // Integers wrap only if they are unsigned.
            let element = element_type(dtype.real());
            let element =
                if merge == "add" && dtype.is_signed() { format!("u{element}") } else { element };
            let element = if dtype == DType::Bool { "uint8_t" } else { &element };
            (format!("{merge}_{element}"), [count, rows, parts * size / rows, is_for_all.into()])
        }
        _ if dtype.is_complex() => {
            return refused(format_args!("a library has no {} of {dtype}", routine.name()));
        }
        Routine::Sort { descending, .. } => {
            ("sort".into(), [size / len, len, len, descending.into()])
        }
        Routine::ArgSort { descending } => {
            ("argsort".into(), [size / len, len, result[result.len() - 1], descending.into()])
        }
        Routine::SearchSorted { after_equals } => {
            ("search".into(), [element_count(&last), len, 0, after_equals.into()])
        }
        _ => {
            return refused(format_args!(
                "a library has no {}. Compute it beforehand, or in the caller.",
                routine.name()
            ));
        }
    };
    let infinity =
        if dtype.is_float() { Scalar::from_f64(dtype, f64::INFINITY).parts()[0] } else { 0 };
    let places: Vec<_> =
        results.iter().chain(operands).map(|&node| segment.place(node).to_string()).collect();
    let numbers = numbers.map(|number| number.to_string()).join(", ");
    Ok(format!(
        "{{FUSILE_ROUTINE, {{{}}}, &(const struct fusile_routine){{fusile_{function}, {{{}, {}, {infinity}u}}, {{{numbers}}}}}}}",
        places.join(", "),
        dtype.size(),
        dtype.is_signed(),
    ))
}
