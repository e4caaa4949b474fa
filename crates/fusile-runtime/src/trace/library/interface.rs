//! What a library's caller sees: its header, and the functions that the header declares.

use fusile_compiler::Cpu;
use fusile_ir::{DType, Shape};

/// The words of C and C++ that a user might have named something.
const RESERVED: &str = "auto bool case char class const default delete do double enum extern float friend goto inline \
                        int long namespace new operator private public register restrict short signed sizeof static \
                        struct switch template this typedef union unsigned using virtual void volatile";

/// The nearest thing to `name` that C accepts.
pub fn identifier(name: &str) -> String {
    let words =
        name.split(|x: char| !(x.is_ascii_alphanumeric() || x == '_')).filter(|x| !x.is_empty());
    let name = words.collect::<Vec<_>>().join("_");
    let is_fit = name.starts_with(|x: char| !x.is_ascii_digit())
        && !RESERVED.split_whitespace().any(|x| x == name);
    if is_fit { name } else { format!("a_{name}") }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Read,
    Written,
    Result,
}

#[derive(Clone)]
pub struct Parameter {
    name: String,
    role: Role,
    dtype: DType,
    shape: Shape,
}

impl Parameter {
    pub fn new(name: &str, role: Role, (dtype, shape): (DType, &[usize])) -> Parameter {
        Parameter { name: identifier(name), role, dtype, shape: shape.into() }
    }

    fn is_by_value(&self) -> bool {
        self.role == Role::Read
            && self.shape.is_empty()
            && !(self.dtype.is_complex() || self.dtype.is_half())
    }

    fn declaration(&self, name: &str) -> String {
        let element = element_type(self.dtype.real());
        match self.role {
            _ if self.is_by_value() => format!("{element} {name}"),
            Role::Read => format!("const {element} *{name}"),
            _ => format!("{element} *{name}"),
        }
    }
}

/// C's name for a real `dtype`. A half is its bits.
pub fn element_type(dtype: DType) -> String {
    match dtype {
        DType::Bool => "bool".into(),
        DType::Float32 => "float".into(),
        DType::Float64 => "double".into(),
        _ if dtype.is_half() => "uint16_t".into(),
        _ => format!("{dtype}_t"),
    }
}

/// The parameters of one case.
#[derive(Clone)]
pub struct Interface {
    sizes: Vec<(String, usize)>,
    parameters: Vec<Parameter>,
}

impl Interface {
    /// Names that would be the same are numbered.
    pub fn new(sizes: &[(&str, usize)], mut parameters: Vec<Parameter>) -> Interface {
        let mut sizes: Vec<_> =
            sizes.iter().map(|&(name, size)| (identifier(name), size)).collect();
        let mut taken: Vec<String> = Vec::new();
        for name in
            sizes.iter_mut().map(|x| &mut x.0).chain(parameters.iter_mut().map(|x| &mut x.name))
        {
            let mut choices =
                [name.clone()].into_iter().chain((2..).map(|number| format!("{name}{number}")));
            *name = choices.find(|choice| !taken.contains(choice)).expect("they never end");
            taken.push(name.clone());
        }
        Interface { sizes, parameters }
    }

    pub fn is_like(&self, other: &Interface) -> bool {
        self.list(false) == other.list(false)
            && self.parameters.iter().map(|x| x.dtype).eq(other.parameters.iter().map(|x| x.dtype))
    }

    /// The parameters as C declares them, under their own names or else `is_numbered`.
    fn list(&self, is_numbered: bool) -> Vec<String> {
        let name = |own: &String, letter, at| {
            if is_numbered { format!("{letter}{at}") } else { own.clone() }
        };
        let sizes =
            self.sizes.iter().enumerate().map(|(at, x)| format!("int64_t {}", name(&x.0, 's', at)));
        let others = self
            .parameters
            .iter()
            .enumerate()
            .map(|(at, x)| x.declaration(&name(&x.name, 'p', at)));
        sizes.chain(others).collect()
    }

    /// The header of the function `name`, whose cases have these `sizes`.
    pub fn header(&self, name: &str, cpu: &Cpu, sizes: &[Vec<usize>]) -> String {
        let mut notes = String::new();
        for (at, (size, _)) in self.sizes.iter().enumerate() {
            let values = || sizes.iter().map(|case| case[at]);
            let (least, greatest) = (values().min().unwrap_or(0), values().max().unwrap_or(0));
            notes += &format!(
                " *   {size}: one of the sizes that were exported, from {least} to {greatest}\n"
            );
        }
        for Parameter { name, role, dtype, shape } in &self.parameters {
            let role = ["read", "read and written", "written"][*role as usize];
            notes += &format!(" *   {name}: {dtype}{shape:?}, {role}\n");
        }
        if !self.sizes.is_empty() {
            let sizes: Vec<_> =
                self.sizes.iter().map(|(name, size)| format!("{name} = {size}")).collect();
            notes += &format!(" * Those shapes are for {}.\n", sizes.join(", "));
        }
        let list = self.list(false);
        let counted =
            [&["const char *parameter_".into()], &list[..self.sizes.len()]].concat().join(", ");
        let (class, list) = (cpu.name, or_void(&list));
        format!(
            "/* Written by Fusile, for {class} processors. */\n\
             #pragma once\n\n#include <stdbool.h>\n#include <stdint.h>\n\n\
             #ifdef __cplusplus\nextern \"C\" {{\n#endif\n\n\
             /* Arrays are contiguous and row-major, and a complex number is two reals. One that is written\n \
             * overlaps no other. Any number of threads may call it at once.\n{notes} \
             * It returns 0, or else 1 for a wrong argument, 2 for data that fail a check, 3 for want of\n \
             * memory, and 4 on a processor that cannot run it. */\n\
             int {name}({list});\n\n\
             /* Why this thread's last call failed. */\nconst char *{name}_error(void);\n\n\
             /* How many bytes the parameter with this name has, or -1 if there is none. */\n\
             int64_t {name}_bytes({counted});\n\n\
             /* How many threads a call may use. At first that is FUSILE_NUM_THREADS, or else all cores. */\n\
             void {name}_set_threads(int count);\n\n\
             #ifdef __cplusplus\n}}\n#endif\n"
        )
    }

    /// Their definitions, which follow the tables.
    pub fn functions(&self, name: &str, cpu: &Cpu) -> String {
        let (list, count) = (self.list(true), self.sizes.len());
        let sizes: String = (0..count).map(|at| format!("s{at}, ")).collect();
        let (mut ports, mut pointers) = (String::new(), String::new());
        for (at, parameter) in self.parameters.iter().enumerate() {
            ports += &format!("{{\"{}\", {}}}, ", parameter.name, parameter.dtype.real().size());
            pointers +=
                &format!("(char *){}p{at}, ", if parameter.is_by_value() { "&" } else { "" });
        }
        let features: &[&str] = match cpu.vector_bytes {
            64 => &["avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"],
            32 => &["avx2", "fma", "bmi2"],
            _ => &[],
        };
        let is_able: String =
            features.iter().map(|x| format!(" && __builtin_cpu_supports(\"{x}\")")).collect();
        let counted = [&["const char *port".into()], &list[..count]].concat().join(", ");
        let (class, list, port_count) = (cpu.name, or_void(&list), self.parameters.len());
        format!(
            "static const struct fusile_port fusile_ports[] = {{{ports}{{0}}}};\n\
             static const struct fusile_library fusile_library =\n    \
             {{\"{name}\", {count}, {port_count}, fusile_ports, fusile_cases}};\n\
             FUSILE_PUBLIC int {name}({list}) {{\n    \
             if (!(1{is_able})) return fusile_fail(FUSILE_PROCESSOR, \"{name}: needs an {class} processor\");\n    \
             return fusile_call(&fusile_library, (int64_t[]){{{sizes}0}}, (char *[]){{{pointers}0}});\n}}\n\
             FUSILE_PUBLIC const char *{name}_error(void) {{ return fusile_message; }}\n\
             FUSILE_PUBLIC int64_t {name}_bytes({counted}) {{\n    \
             return fusile_bytes(&fusile_library, (int64_t[]){{{sizes}0}}, port);\n}}\n\
             FUSILE_PUBLIC void {name}_set_threads(int count) {{ fusile_set_threads(count); }}\n"
        )
    }
}

fn or_void(list: &[String]) -> String {
    if list.is_empty() { "void".into() } else { list.join(", ") }
}
