//! A loop of brief launches, compiled as one function once it has run for long enough to repay that.
//!
//! Its kernels are inlined with their sizes as constants, and its numbers live in registers. Whatever else must be
//! done is left to the commands: the function returns the one to go on from, be that a check that has failed.

use super::{Command, Executable, Launch};
use crate::config::{Config, Tier};
use crate::stats::{self, Counter};
use crate::trace::arena::{Arena, NOWHERE, Place};
use crate::{Error, jit};
use fusile_compiler::{Cpu, llvm};
use fusile_ir::kernel::{Kernel, Slot};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A longer loop spends too little of its time between kernels to be worth compiling.
const MOST_COMMANDS: usize = 48;

/// Compiling a command takes about as long as interpreting it so many times.
const ROUNDS_TO_REPAY: usize = 100_000;

/// After so many rounds it returns, so that signals are seen.
const ROUNDS_A_CALL: i64 = 1 << 12;

/// A place of up to so many bytes is kept in registers.
const NUMBER: usize = 16;

pub struct NativeLoop {
    commands: Range<usize>,
    cpu: &'static Cpu,
    /// The rounds that are left until it is compiled.
    patience: AtomicUsize,
    code: OnceLock<Option<Code>>,
}

pub struct Code {
    function: jit::Code,
    /// The places whose addresses it exchanges.
    swapped: Vec<Place>,
}

impl NativeLoop {
    pub fn can_have(commands: &[Command]) -> bool {
        let is_native = |command: &Command| match command {
            Command::Step { launches, .. } => !launches.is_empty(),
            Command::Allocate(_) | Command::Release(_) | Command::Post(_) | Command::Await => false,
            _ => true,
        };
        commands.len() <= MOST_COMMANDS && commands.iter().all(is_native)
    }

    pub fn new(commands: Range<usize>, config: &Config) -> Result<NativeLoop, Error> {
        let patience = if config.tier()? == Tier::Compiled { 0 } else { ROUNDS_TO_REPAY }.into();
        Ok(NativeLoop { commands, cpu: config.cpu(), patience, code: OnceLock::new() })
    }

    /// Counts a round, and gives its code if that is due. If it cannot be compiled, the commands serve.
    #[inline]
    pub fn code(&self, executable: &Executable) -> Option<&Code> {
        if let Some(left) = self.patience.load(Relaxed).checked_sub(1) {
            self.patience.store(left, Relaxed);
            return None;
        }
        self.code.get_or_init(|| stats::count_compiling(|| self.compile(executable)).ok()).as_ref()
    }

    #[cold]
    fn compile(&self, executable: &Executable) -> Result<Code, Error> {
        let mut printer = Printer::new(executable, self.commands.clone());
        self.commands.clone().for_each(|at| printer.command(at));
        let kernels = llvm::print_inlined(printer.kernels.iter().copied(), self.cpu);
        let (function, is_new) =
            jit::compile_inlined(|name| kernels + &printer.function(name), self.cpu)?;
        stats::count(Counter::Compiles, is_new.into());
        Ok(Code { function, swapped: printer.swapped.into_iter().collect() })
    }
}

impl Code {
    /// Runs some rounds, and returns the number of the next command.
    ///
    /// # Safety
    /// As for [`Executable::run`], which is at the start of the loop.
    pub unsafe fn run(&self, arena: &mut Arena) -> usize {
        let (addresses, mut next) = (arena.addresses.as_mut_ptr(), 0u64);
        // SAFETY: it does what the commands would, and writes only the addresses and `next` besides.
        unsafe { (self.function.entry)(addresses, (&raw mut next).cast(), 0, ROUNDS_A_CALL) };
        arena.follow_addresses(&self.swapped);
        next as usize
    }
}

/// Writes LLVM's text. Each place has a cell, which holds either its number or its address.
struct Printer<'a> {
    executable: &'a Executable,
    commands: Range<usize>,
    kernels: Vec<&'a Kernel>,
    places: BTreeSet<Place>,
    swapped: BTreeSet<Place>,
    body: String,
    registers: usize,
}

impl<'a> Printer<'a> {
    fn new(executable: &'a Executable, commands: Range<usize>) -> Printer<'a> {
        let (kernels, places, swapped, body, registers) = Default::default();
        Printer { executable, commands, kernels, places, swapped, body, registers }
    }

    fn line(&mut self, line: String) {
        self.body.extend([&line, "\n"]);
    }

    /// Writes an instruction, and returns its register.
    fn value(&mut self, instruction: String) -> String {
        self.registers += 1;
        let register = format!("%v{}", self.registers);
        self.line(format!("{register} = {instruction}"));
        register
    }

    /// The type of the number that the cell of `place` holds, unless that holds its address.
    fn number_type(&self, place: Place) -> Option<String> {
        let bytes = self.executable.sizes[place as usize];
        let is_own = self.executable.kept.binary_search(&place).is_ok();
        (is_own && (1..=NUMBER).contains(&bytes)).then(|| format!("i{}", 8 * bytes))
    }

    fn cell(&mut self, place: Place) -> String {
        self.places.insert(place);
        format!("%cell{place}")
    }

    fn address(&mut self, place: Place) -> String {
        let cell = self.cell(place);
        if self.number_type(place).is_some() {
            cell
        } else {
            self.value(format!("load ptr, ptr {cell}"))
        }
    }

    /// Goes to the next command if `place` holds true, and otherwise to `label`.
    fn unless(&mut self, place: Place, at: usize, label: String) {
        let address = self.address(place);
        let flag = self.value(format!("load i8, ptr {address}"));
        let holds = self.value(format!("icmp ne i8 {flag}, 0"));
        self.line(format!("br i1 {holds}, label %command{}, label %{label}", at + 1));
    }

    fn command(&mut self, at: usize) {
        self.line(format!("leave{at}:\nstore i64 {at}, ptr %next\nbr label %done\ncommand{at}:"));
        match self.executable.commands[at] {
            Command::Step { ref launches, .. } => {
                self.executable.launches_in(launches).iter().for_each(|x| self.launch(x));
                self.line(format!("br label %command{}", at + 1));
            }
            Command::Swap(places) => {
                self.swap(places);
                self.line(format!("br label %command{}", at + 1));
            }
            Command::Check(ref check) => self.unless(check.1[0].0, at, format!("leave{at}")),
            Command::Jump { unless: Some(place), to } => {
                self.unless(place, at, format!("command{to}"))
            }
            Command::Jump { unless: None, to } => self.line(format!("br label %command{to}")),
            Command::Again { to, .. } => {
                let fuel = self.value("load i64, ptr %fuel".into());
                let left = self.value(format!("sub i64 {fuel}, 1"));
                let is_spent = self.value(format!("icmp eq i64 {left}, 0"));
                self.line(format!("store i64 {left}, ptr %fuel"));
                self.line(format!("br i1 {is_spent}, label %leave{to}, label %command{to}"));
            }
            Command::Allocate(_) | Command::Release(_) | Command::Post(_) | Command::Await => {
                unreachable!("it is not native")
            }
        }
    }

    fn launch(&mut self, launch: &'a Launch) {
        let (kernel, number) = (&*launch.kernel.kernel, self.kernels.len());
        let slots = self.executable.slots_of(launch).iter().zip(&kernel.slots);
        for (at, (&(place, offset), slot)) in slots.enumerate() {
            let word = if *slot == Slot::Buffer {
                let base = self.address(place);
                format!(
                    "ptr {}",
                    self.value(format!("getelementptr i8, ptr {base}, i64 {}", offset as i64))
                )
            } else {
                format!("i64 {}", offset as i64)
            };
            let slot = self.value(format!("getelementptr i64, ptr %block{number}, i64 {at}"));
            self.line(format!("store {word}, ptr {slot}"));
        }
        let scratch =
            if launch.scratch == NOWHERE { "null".into() } else { self.address(launch.scratch) };
        let units = launch.shape.units;
        self.line(format!(
            "call void @kernel{number}(ptr %block{number}, ptr {scratch}, i64 0, i64 {units})"
        ));
        self.kernels.push(kernel);
    }

    fn swap(&mut self, places: [Place; 2]) {
        let ty = self.number_type(places[0]).unwrap_or_else(|| {
            self.swapped.extend(places);
            "ptr".into()
        });
        let cells = places.map(|place| self.cell(place));
        let [one, other] =
            cells.each_ref().map(|cell| self.value(format!("load {ty}, ptr {cell}")));
        self.line(format!(
            "store {ty} {other}, ptr {}\nstore {ty} {one}, ptr {}",
            cells[0], cells[1]
        ));
    }

    /// The function, which fills the cells, runs the commands, and empties the cells again.
    fn function(&self, name: &str) -> String {
        let (mut before, mut after) = (String::new(), String::new());
        for (number, kernel) in self.kernels.iter().enumerate() {
            before += &format!("%block{number} = alloca [{} x i64]\n", kernel.slots.len());
        }
        for place in &self.places {
            before += &format!("%entry{place} = getelementptr ptr, ptr %addresses, i64 {place}\n");
            let (ty, home) = match self.number_type(*place) {
                Some(ty) => {
                    before += &format!("%address{place} = load ptr, ptr %entry{place}\n");
                    (ty, format!("ptr %address{place}, align 1"))
                }
                None => ("ptr".into(), format!("ptr %entry{place}")),
            };
            before += &format!(
                "%cell{place} = alloca {ty}, align 16\n%first{place} = load {ty}, {home}\n\
                 store {ty} %first{place}, ptr %cell{place}\n"
            );
            after += &format!(
                "%last{place} = load {ty}, ptr %cell{place}\nstore {ty} %last{place}, {home}\n"
            );
        }
        let (Range { start, end }, body) = (&self.commands, &self.body);
        format!(
            "define void @{name}(ptr %addresses, ptr %next, i64 %unused, i64 %rounds) #0 {{\nentry:\n\
             %fuel = alloca i64\nstore i64 %rounds, ptr %fuel\n{before}br label %command{start}\n{body}\
             command{end}:\nstore i64 {end}, ptr %next\nbr label %done\ndone:\n{after}ret void\n}}\n"
        )
    }
}
