//! The `fusile` command: NumPy expressions over `.npy` files.

#![forbid(unsafe_code)]

mod bindings;
mod call;
mod emit;
mod export;
mod functions;
#[cfg(test)]
mod fuzz;
mod indexing;
mod mistake;
mod operators;
mod scope;
mod syntax;
mod value;

use clap::{Args, Parser};
use fusile::{Array, Compression, Npz, internal};
use scope::Scope;
use std::error::Error;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;
use value::{FromValue, Value};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Evaluates NumPy expressions as fused, vectorised, threaded machine code.
#[derive(Parser)]
#[command(name = "fusile", version, after_help = EXAMPLES)]
enum Command {
    /// Compute an expression, and print or save the result
    #[command(after_help = EXAMPLES)]
    Run {
        #[command(flatten)]
        program: Program,
        /// Save the result to this .npy or .npz file instead of printing it
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Report on standard error how long each stage took
        #[arg(long)]
        time: bool,
        #[command(flatten)]
        profiling: Profiling,
    },
    /// Show the kernels that would compute an expression
    Explain(Program),
    /// Write the GPU kernels that would compute an expression, and show their arguments
    Emit {
        #[command(flatten)]
        program: Program,
        /// spirv, msl, sm_80, sm_90, gfx908, gfx90a or gfx942
        #[arg(long)]
        target: String,
        /// The folder to write to
        #[arg(short, long, value_name = "FOLDER", default_value = ".")]
        output: PathBuf,
    },
    /// Write a shared library and a C header that compute an expression of arrays like the bound ones
    Export {
        #[command(flatten)]
        program: Program,
        /// What to call the function, and so libNAME.so and NAME.h
        #[arg(long)]
        name: String,
        /// x86-64, x86-64-v3, x86-64-v4 or aarch64 [default: this machine's class]
        #[arg(long)]
        cpu: Option<String>,
        /// The folder to write to
        #[arg(short, long, value_name = "FOLDER", default_value = ".")]
        output: PathBuf,
    },
    /// List the functions that an expression can call
    Functions,
    /// List the devices, and say why an absent one is absent
    Devices {
        /// Run known-answer tests on each GPU, and print a report for a bug tracker
        #[arg(long)]
        check: bool,
    },
}

#[derive(Args)]
struct Program {
    /// An expression in NumPy's syntax
    #[arg(allow_hyphen_values = true)]
    expression: String,
    /// A name for a .npy file, a .npz archive, or an expression over the names before it
    #[arg(value_name = "NAME=FILE|EXPRESSION")]
    bindings: Vec<String>,
    /// The device to compute on [default: $FUSILE_DEVICE, or cpu]
    #[arg(long)]
    device: Option<String>,
}

#[derive(Args)]
struct Profiling {
    /// Report on standard error each kernel's predicted and measured time
    #[arg(long)]
    profile: bool,
    /// Write a Chrome trace of the kernels to this file
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

const EXAMPLES: &str = "Examples:
  fusile run 'a + 2 * b.T' a=a.npy b=b.npy -o out.npy
  fusile run 'sum(sin(x)**2)' x='linspace(0, 1, 10**7)' --time
  fusile explain 'd.x - d.x.mean(axis=0)' d=data.npz
  fusile emit --target msl 'cumsum(x * x)' x=x.npy -o kernels";

fn main() -> ExitCode {
    internal::clean_up_on_signals();
    let outcome = match Command::parse() {
        Command::Run { program, output, time, profiling } => {
            profiling.around(|is_on| run(&program, output.as_deref(), time, is_on))
        }
        Command::Explain(program) => explain(&program),
        Command::Emit { program, target, output } => emit::emit(&program, &target, &output),
        Command::Export { program, name, cpu, output } => {
            export::export(&program, &name, cpu.as_deref(), &output)
        }
        Command::Functions => print(&functions::Function::listing().join("\n")),
        Command::Devices { check } => devices(check),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}

impl Program {
    /// Loads the files and records the work.
    fn record(&self) -> Outcome<Value> {
        let (expression, scope) = self.load()?;
        Ok(scope.result(&expression).map_err(|mistake| mistake.show(&self.expression))?)
    }

    /// Parses the expression, and binds the names.
    fn load(&self) -> Outcome<(syntax::Expression<'_>, Scope)> {
        match &self.device {
            Some(name) => internal::set_default_device(name.parse()?)?,
            None => drop(internal::default_device()?),
        }
        // Before any file is read, since that may take a while.
        let expression = syntax::parse(&self.expression).map_err(|m| m.show(&self.expression))?;
        let mut scope = Scope::default();
        for binding in &self.bindings {
            bindings::bind(&mut scope, binding)?;
        }
        Ok((expression, scope))
    }
}

impl Profiling {
    /// Calls `work`, telling it whether it is being profiled, and then reports.
    fn around(&self, work: impl FnOnce(bool) -> Outcome) -> Outcome {
        let profiler = (self.profile || self.trace.is_some()).then(fusile::Profiler::start);
        work(profiler.is_some())?;
        let Some(profile) = profiler.map(fusile::Profiler::finish) else { return Ok(()) };
        if self.profile {
            let _ = writeln!(io::stderr(), "{profile}");
        }
        self.trace.iter().try_for_each(|path| write(path, profile.chrome_trace().as_bytes()))
    }
}

fn run(program: &Program, output: Option<&Path>, time: bool, is_profiled: bool) -> Outcome {
    let start = Instant::now();
    let value = program.record()?;
    let loaded = start.elapsed();
    // Printing alone computes only the elements that it shows.
    let value = match value {
        Value::Array(array) if time || is_profiled => Value::Array(computed(&array)?),
        value => value,
    };
    let evaluated = start.elapsed();
    match (output, &value) {
        (Some(path), _) => save(&Array::from_value(&value)?, path)?,
        (None, Value::Array(array)) => print(&internal::to_str(array, None)?)?,
        (None, _) => print(&value.to_string())?,
    }
    if time {
        let [load, compute, write] = [loaded, evaluated - loaded, start.elapsed() - evaluated]
            .map(|t| t.as_secs_f64() * 1e3);
        let fusile::Stats { compiles, launches, .. } = fusile::stats();
        let _ = writeln!(
            io::stderr(),
            "load {load:.2} ms, compile and run {compute:.2} ms, output {write:.2} ms \
             (kernels compiled: {compiles}, launched: {launches})"
        );
    }
    Ok(())
}

/// `array` in memory, in the order in which it is saved.
fn computed(array: &Array) -> fusile::Result<Array> {
    let flat = array.try_reshape(-1)?.copy();
    fusile::try_eval(&[&flat])?;
    flat.try_reshape(array.shape())
}

fn save(array: &Array, path: &Path) -> fusile::Result<()> {
    if bindings::has_extension(path, "npz") {
        Npz::save(path, &[("arr_0", array)], Compression::Stored)
    } else {
        array.save(path)
    }
}

fn write(path: &Path, bytes: &[u8]) -> Outcome {
    internal::replace_file(path, |file| file.write_all(bytes))
        .map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}

fn explain(program: &Program) -> Outcome {
    let array = Array::from_value(&program.record()?)?.copy();
    print(fusile::try_explain(&[array])?.to_string().trim_end())
}

fn devices(check: bool) -> Outcome {
    if check {
        use std::env::consts::{ARCH, OS};
        print(&format!("fusile {} on {OS}, {ARCH}", env!("CARGO_PKG_VERSION")))?;
    }
    let mut faults = 0;
    for report in fusile::devices() {
        let status = report.status.clone().unwrap_or_else(|error| format!("unavailable: {error}"));
        print(&format!("{:12}{status}", report.device))?;
        for finding in if check { report.check()? } else { Vec::new() } {
            faults += usize::from(finding.fault.is_some());
            print(&match finding.fault {
                Some(fault) => format!("  FAILED    {}: {fault}", finding.name),
                None => format!("  passed    {}", finding.name),
            })?;
        }
    }
    if faults == 0 { Ok(()) } else { Err(format!("{faults} of the tests failed").into()) }
}

/// Prints a line. A reader that has gone away, as `head` does, has had all that it wanted.
fn print(line: &str) -> Outcome {
    match writeln!(io::stdout(), "{line}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot print the result: {error}").into())
        }
        _ => Ok(()),
    }
}
