//! A traced function as a shared library for C.
//!
//! It has the kernels, compiled for a class of CPU; each [executable](super::executable), printed as [tables]; and a
//! player for those, which is written in C and has the threads, the sorts and the scatters. A function may do
//! anything with a size, so each set of sizes is a *case* with a trace of its own. The cases share their kernels.

mod interface;
mod tables;

use super::assemble::{Assembler, Stored};
use super::replay::{Replay, constant};
use super::variable::Variable;
use crate::record::{Lazy, evaluate};
use crate::routines::team;
use crate::{Device, Error, host, jit, num_threads, replace_file};
use fusile_compiler::Cpu;
use fusile_ir::{AxisOrder, element_count};
use interface::{Interface, Parameter, Role};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use tables::{Binding, Tables};

const PLAYER: [(&str, &str); 4] = [
    ("memory.h", include_str!("player/memory.h")),
    ("threads.h", include_str!("player/threads.h")),
    ("routines.h", include_str!("player/routines.h")),
    ("player.h", include_str!("player/player.h")),
];

/// What one of a traced function's parameters is to a library.
pub enum Port {
    /// A parameter with this name.
    Named(String),
    /// A constant.
    Fixed(Lazy),
}

/// A library that is being put together.
pub struct Library {
    name: String,
    cpu: &'static Cpu,
    interface: Option<Interface>,
    tables: Tables,
}

fn refused<T>(why: impl std::fmt::Display) -> Result<T, Error> {
    Err(Error::Refused(format!("export: {why}")))
}

impl Library {
    /// For a function with this `name`, on the class of `cpu` or else this machine's.
    pub fn new(name: &str, cpu: Option<&str>) -> Result<Library, Error> {
        if interface::identifier(name) != name {
            return refused(format_args!("{name:?} cannot be the name of a C function"));
        }
        let class = cpu.unwrap_or(host::cpu().name);
        let Some(cpu) = Cpu::ALL.iter().find(|cpu| cpu.name == class) else {
            let known = Cpu::ALL.map(|cpu| cpu.name).join(", ");
            return refused(format_args!(
                "there is no class of CPU called '{class}', only {known}"
            ));
        };
        Ok(Library { name: name.into(), cpu, interface: None, tables: Tables::default() })
    }

    /// Has it do as `replay` does, when it is given these `sizes`. There is one of `ports` for each argument. The
    /// variables that are not `named` are constants.
    pub fn add(
        &mut self,
        sizes: &[(&str, usize)],
        replay: &Replay,
        mut ports: Vec<Port>,
        named: &[(Variable, String)],
    ) -> Result<(), Error> {
        if replay.device != Device::Cpu {
            return refused(format_args!(
                "the function runs on '{}', and a library on the CPU",
                replay.device
            ));
        }
        let (program, variables) = (&replay.closure.program, &replay.closure.variables);
        let set = (ports.len()..).zip(variables).filter(|(_, variable)| variable.1);
        let set: Vec<usize> = set.map(|(number, _)| number).collect();
        ports.extend(replay.variables().map(
            |variable| match named.iter().find(|x| x.0 == *variable) {
                Some((_, name)) => Port::Named(name.clone()),
                None => Port::Fixed(variable.get()),
            },
        ));
        // The parameter of which each result is the new version, if any.
        let mut targets: Vec<Option<usize>> = replay.written.iter().copied().map(Some).collect();
        targets.resize(program.results.len() - set.len(), None);
        targets.extend(set.into_iter().map(Some));

        let (mut assembler, mut places) = (Assembler::standalone(self.cpu), Vec::new());
        for (number, port) in ports.iter().enumerate() {
            let (dtype, shape) = program.type_of(number as _);
            places.push(match port {
                Port::Named(_) => Stored {
                    place: assembler.outside(dtype.size() * element_count(shape)),
                    order: AxisOrder::row_major(shape.len()),
                },
                Port::Fixed(_) if targets.contains(&Some(number)) => {
                    return refused("the function changes an array or a field that is no argument. Make it one.");
                }
                Port::Fixed(value) => evaluate(&[value]).and_then(|()| constant(&mut assembler, value))?,
            });
        }
        let mut results = Vec::new();
        let assembled = replay.assemble(&mut assembler, &places)?;
        for ((stored, &result), target) in assembled.into_iter().zip(&program.results).zip(&targets)
        {
            let like = program.type_of_operand(result);
            if target.is_some_and(|number| program.type_of(number as _) != like) {
                return refused("the function changes the shape or the dtype of an argument");
            }
            let is_home = target.is_some_and(|number| places[number].place == stored.place);
            let is_ready = is_home && stored.order.is_row_major();
            results.push(if is_ready { stored } else { assembler.own(stored, like)? }.place);
        }

        let (mut parameters, mut bindings) = (Vec::new(), Vec::new());
        for (number, port) in ports.iter().enumerate() {
            let Port::Named(name) = port else { continue };
            let result = targets.iter().position(|&target| target == Some(number));
            let role = if result.is_some() { Role::Written } else { Role::Read };
            parameters.push(Parameter::new(name, role, program.type_of(number as _)));
            bindings.push(Binding {
                before: Some(places[number].place),
                after: result.map(|at| results[at]),
            });
        }
        for at in (0..targets.len()).filter(|&at| targets[at].is_none()) {
            parameters.push(Parameter::new(
                "result",
                Role::Result,
                program.type_of_operand(program.results[at]),
            ));
            bindings.push(Binding { before: None, after: Some(results[at]) });
        }
        let interface = Interface::new(sizes, parameters);
        if !self.interface.get_or_insert_with(|| interface.clone()).is_like(&interface) {
            return refused(format_args!(
                "for the sizes {sizes:?}, the function has other parameters or results"
            ));
        }
        self.tables.add(sizes, &assembler.executable, &bindings)
    }

    /// Writes `libNAME.so` and `NAME.h` in `directory`.
    pub fn write(&self, directory: &Path) -> Result<(), Error> {
        let Some(interface) = &self.interface else {
            return refused("there are no sizes to export");
        };
        let (name, kernels) = (&self.name, self.tables.kernels());
        let threads = jit::room_for(kernels.len().min(num_threads()?));
        let objects = team::map(threads, kernels.iter().enumerate(), |(number, kernel)| {
            Ok((
                format!("kernel{number}.o"),
                jit::object(kernel, &format!("fusile_kernel{number}"), self.cpu)?,
            ))
        });
        let objects = objects.into_iter().collect::<Result<Vec<_>, Error>>()?;
        let header = interface.header(name, self.cpu, self.tables.sizes());
        let source = format!(
            "#include \"player.h\"\n{}{}",
            self.tables.print(),
            interface.functions(name, self.cpu)
        );

        let build = || {
            let folder = tempfile::tempdir()?;
            let inputs = [("library.c".into(), source.into_bytes())].into_iter().chain(objects);
            let write = |file: &str, bytes: &[u8]| {
                let path = folder.path().join(file);
                std::fs::write(&path, bytes).map(|()| path)
            };
            PLAYER
                .into_iter()
                .try_for_each(|(file, text)| write(file, text.as_bytes()).map(drop))?;
            let inputs =
                inputs.map(|(file, bytes)| write(&file, &bytes)).collect::<io::Result<Vec<_>>>()?;
            let code = link(&inputs, &folder.path().join("library.so"))?;
            std::fs::create_dir_all(directory)?;
            replace_file(&directory.join(format!("lib{name}.so")), |file| file.write_all(&code))?;
            replace_file(&directory.join(format!("{name}.h")), |file| {
                file.write_all(header.as_bytes())
            })
        };
        build().map_err(|error: io::Error| {
            Error::Io(format!(
                "export: cannot make lib{name}.so in {}: {error}",
                directory.display()
            ))
        })
    }
}

/// The shared library that the C compiler makes of `inputs`, at `output`.
fn link(inputs: &[PathBuf], output: &Path) -> io::Result<Vec<u8>> {
    let compiler = std::env::var("CC").unwrap_or("cc".into());
    let mut words = compiler.split_whitespace();
    let run = Command::new(words.next().unwrap_or("cc"))
        .args(words)
        .args(["-std=gnu11", "-O2", "-shared", "-fPIC", "-pthread", "-fvisibility=hidden", "-o"])
        .arg(output)
        .args(inputs)
        .output();
    let why = match run {
        Ok(run) if run.status.success() => return std::fs::read(output),
        Ok(run) => String::from_utf8_lossy(&run.stderr).into_owned(),
        Err(error) => error.to_string(),
    };
    Err(io::Error::other(format!(
        "'{compiler}' failed. Set CC to a C compiler for that class of CPU.\n{why}"
    )))
}
