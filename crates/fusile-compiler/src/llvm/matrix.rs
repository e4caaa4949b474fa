//! Matrix instructions, and NVIDIA's loads and copies for them.

use super::function::FunctionPrinter;
use super::types;
use crate::Vendor;
use fusile_ir::DType::{self, BFloat16, Float16, Float32, Float64, Int8};
use fusile_ir::kernel::{Access, FOUR_WORDS, MatrixInstruction, MatrixOp, Role, Type, Value};

type Argument = (String, String);

fn borrowed(arguments: &[Argument]) -> Vec<(&str, &str)> {
    arguments.iter().map(|(ty, operand)| (&**ty, &**operand)).collect()
}

impl FunctionPrinter<'_> {
    pub fn matrix(&mut self, instruction: &MatrixInstruction, op: &MatrixOp) -> String {
        let (name, sums) =
            (instruction.intrinsic.expect("LLVM has it"), instruction.fragment(Role::Sums));
        let operands = match *op {
            MatrixOp::Zero => return "zeroinitializer".into(),
            MatrixOp::MultiplyAdd(operands) => operands,
            MatrixOp::Load(..) | MatrixOp::Store(..) => {
                unreachable!("they are for cooperative matrices")
            }
        };
        match self.gpu_vendor() {
            Vendor::Amd => self.mfma(name, instruction.factors.dtype(), operands, sums),
            Vendor::Nvidia => self.mma(name, instruction.factors.dtype(), operands, sums),
        }
    }

    /// It takes each fragment whole, and then three modifiers.
    fn mfma(&mut self, name: &str, factors: DType, [a, b, c]: [Value; 3], sums: Type) -> String {
        let bytes = self.type_of(a).bytes();
        let ty = match factors {
            Float16 => types::lanes_of("half", bytes / 2),
            BFloat16 => types::lanes_of("i16", bytes / 2),
            Int8 => format!("i{}", 8 * bytes),
            _ => types::element(factors).into(),
        };
        let mut arguments = Vec::from([a, b].map(|x| self.reinterpreted(self.typed(x), &ty)));
        arguments.push((types::name(sums), self.spelling(c).into()));
        arguments.extend(vec![("i32".into(), "0".into()); 3]);
        self.call(&types::name(sums), name, &borrowed(&arguments))
    }

    /// It takes each register on its own.
    fn mma(&mut self, name: &str, factors: DType, operands: [Value; 3], sums: Type) -> String {
        let factor = match factors {
            Float16 => "<2 x half>",
            Float64 => "double",
            BFloat16 | Float32 | Int8 => "i32",
            _ => unreachable!("no instruction multiplies {factors}"),
        };
        let mut arguments = Vec::new();
        for (value, ty) in operands.into_iter().zip([factor, factor, types::element(sums.dtype)]) {
            let Type { dtype, lanes } = self.type_of(value);
            for lane in 0..lanes {
                let register = match lanes {
                    1 => self.spelling(value).into(),
                    _ => self
                        .instruction(format!("extractelement {}, i32 {lane}", self.typed(value))),
                };
                arguments
                    .push(self.reinterpreted(format!("{} {register}", types::element(dtype)), ty));
            }
        }
        self.call_for_lanes(sums, name, &borrowed(&arguments))
    }

    fn reinterpreted(&mut self, typed: String, ty: &str) -> Argument {
        (ty.into(), self.instruction(format!("bitcast {typed} to {ty}")))
    }

    /// Calls an intrinsic that returns the lanes of a `ty` as a structure.
    fn call_for_lanes(&mut self, ty: Type, name: &str, arguments: &[(&str, &str)]) -> String {
        let structure = format!("{{{}}}", vec![types::element(ty.dtype); ty.lanes].join(", "));
        let whole = self.call(&structure, name, arguments);
        let lanes = self.members(&structure, &whole, ty.lanes);
        self.pack(ty, &lanes)
    }

    /// LLVM's scheduler would wait for a load after a few instructions. NVIDIA's is not LLVM's.
    pub fn keep_order(&mut self) {
        if self.gpu_vendor() == Vendor::Amd {
            self.perform("amdgcn.sched.barrier", &[("i32", "0")]);
        }
    }

    pub fn load_tiles(&mut self, access: &Access, transposes: bool) -> String {
        let (kind, pointer) = self.address(access, FOUR_WORDS.dtype);
        let how = if transposes { ".trans" } else { "" };
        let name = format!("nvvm.ldmatrix.sync.aligned.m8n8.x4{how}.b16.p3");
        self.call_for_lanes(FOUR_WORDS, &name, &[(kind, &pointer)])
    }

    pub fn await_copies(&mut self, left: usize) {
        self.perform("nvvm.cp.async.commit.group", &[]);
        self.perform("nvvm.cp.async.wait.group", &[("i32", &left.to_string())]);
    }

    /// The instruction fills with zeros whatever it is not told to read.
    pub fn copy(&mut self, [from, to]: &[Access; 2], word: DType) {
        let bytes = from.mask.map_or("16".into(), |mask| {
            self.instruction(format!("select {}, i32 16, i32 0", self.typed(mask)))
        });
        let [from, to] = [from, to].map(|access| self.address(access, word));
        let arguments = [(to.0, &*to.1), (from.0, &from.1), ("i32", &bytes)];
        self.perform("nvvm.cp.async.cg.shared.global.16.s", &arguments);
    }
}
