//! Makes up a program as it runs it. Its choices depend on the seed and on shapes alone.

use fastrand::Rng;
use fusile_ir::{
    AxisOrder, AxisSet, DType, Elementwise, Kind, Pick, Reduction, Scalar, View, element_count,
};
use fusile_runtime::{Input, Lazy, Memory, evaluate, explain};

#[derive(Clone, Copy, PartialEq)]
pub enum Floats {
    /// Small whole numbers and NaN, so that a sum is exact in any order.
    Whole,
    /// Anything, under every operation.
    Any,
}

pub struct Program {
    rng: Rng,
    floats: Floats,
    most_elements: usize,
    is_verbose: bool,
    arrays: Vec<Lazy>,
    reads: Vec<Vec<Scalar>>,
}

impl Program {
    pub fn new(seed: u64, floats: Floats, most_elements: usize, is_verbose: bool) -> Program {
        Program {
            rng: Rng::with_seed(seed),
            floats,
            most_elements,
            is_verbose,
            arrays: Vec::new(),
            reads: Vec::new(),
        }
    }

    /// The elements of everything that it reads.
    pub fn run(mut self) -> Vec<Vec<Scalar>> {
        let (dtype, shape) = (self.dtype(), self.shape());
        let first = self.input(dtype, &shape);
        self.arrays.push(first);
        for _ in 0..self.rng.usize(1..12) {
            self.statement();
        }
        while self.arrays.len() > 1 && self.rng.u8(..4) > 0 {
            self.arrays.remove(0);
        }
        if self.rng.bool() {
            self.evaluate(&self.arrays.iter().collect::<Vec<_>>());
        }
        while let Some(array) = self.arrays.pop() {
            self.read(&array);
        }
        self.reads
    }

    fn say(&self, text: impl FnOnce() -> String) {
        if self.is_verbose {
            println!("{}", text());
        }
    }

    fn evaluate(&self, arrays: &[&Lazy]) {
        self.say(|| format!("evaluate {arrays:?}: {:#}", explain(arrays).unwrap()));
        evaluate(arrays).unwrap();
    }

    fn read(&mut self, array: &Lazy) {
        self.evaluate(&[array]);
        let (dense, dtype) = (array.dense().unwrap(), array.dtype());
        let mut elements = Vec::new();
        View::whole(array.shape()).for_each_offset(&dense.order.strides(array.shape()), |offset| {
            elements.push(Scalar::read(dtype, &dense.memory.bytes()[offset * dtype.size()..]));
        });
        self.reads.push(elements);
    }

    fn statement(&mut self) {
        let at = self.rng.usize(self.arrays.len().saturating_sub(3)..self.arrays.len());
        let x = if self.rng.bool() { self.arrays.remove(at) } else { self.arrays[at].clone() };
        let result = match self.rng.u8(..23) {
            0..3 => self.combine(&x),
            3 => self.unary(&x),
            4 | 5 => x.view(&self.view(x.shape(), true)),
            6 | 7 => self.reduce(&x).0,
            8 => self.normalise(&x),
            9 => self.stencil(&x),
            10 => self.concat(&x),
            11..14 => self.write(x),
            14 => self.roll(&x),
            15 | 16 => self.gather(&x),
            17 | 18 => self.product(&x),
            19..22 => self.scan(&x),
            _ => {
                self.read(&x);
                x
            }
        };
        self.say(|| format!("  gives {result:?}"));
        self.arrays.push(result);
    }

    fn dtype(&mut self) -> DType {
        let usual = [DType::Float32, DType::Float64, DType::Int32];
        if self.rng.bool() { self.rng.choice(usual) } else { self.rng.choice(DType::ALL) }.unwrap()
    }

    fn shape(&mut self) -> Vec<usize> {
        let (mut shape, mut room) = (Vec::new(), self.most_elements);
        for left in (1..=self.rng.usize(1..5)).rev() {
            let even_share = (room as f64).powf(1.0 / left as f64) as usize;
            let most =
                self.rng.choice([4, 9, 20, even_share, 2 * even_share, room]).unwrap().min(room);
            shape.push(self.rng.usize(most.div_ceil(4)..=most));
            room /= shape[shape.len() - 1];
        }
        self.rng.shuffle(&mut shape);
        shape
    }

    fn scalar(&mut self, dtype: DType) -> Scalar {
        let mut part = || match self.floats {
            Floats::Whole if dtype.is_float() && self.rng.u16(..3000) == 0 => {
                Scalar::from_f64(dtype, f64::NAN)
            }
            Floats::Whole => Scalar::from_i64(dtype.real(), self.rng.i64(-3..4)),
            Floats::Any if self.rng.u8(..40) == 0 => {
                Scalar::from_parts(dtype.real(), [self.rng.u64(..), 0])
            }
            Floats::Any => Scalar::from_f64(dtype.real(), self.rng.f64() * 12.0 - 4.0),
        };
        Scalar::from_parts(dtype, [part().parts()[0], part().parts()[0]])
    }

    fn permutation(&mut self, rank: usize) -> Vec<usize> {
        let mut axes: Vec<usize> = (0..rank).collect();
        self.rng.shuffle(&mut axes);
        axes
    }

    fn input(&mut self, dtype: DType, shape: &[usize]) -> Lazy {
        let mut memory = Memory::new(element_count(shape) * dtype.size()).unwrap();
        memory
            .bytes_mut()
            .chunks_mut(dtype.size())
            .for_each(|element| self.scalar(dtype).write(element));
        let order = if self.rng.bool() {
            AxisOrder::row_major(shape.len())
        } else {
            self.permutation(shape.len()).into_iter().collect()
        };
        self.say(|| format!("input {dtype}{shape:?} {order:?}"));
        Lazy::from_memory(dtype, shape, order, memory)
    }

    fn apply(&self, op: Elementwise, operands: &[&Lazy]) -> Lazy {
        self.say(|| format!("{op:?} {operands:?}"));
        Lazy::elementwise(op, operands)
    }

    fn cast(&self, x: &Lazy, dtype: DType) -> Lazy {
        Lazy::elementwise(Elementwise::Cast(dtype), &[x])
    }

    /// Any nesting of views. One that `may_repeat` cannot be written through.
    fn view(&mut self, base: &[usize], may_repeat: bool) -> View {
        let mut view = View::whole(base);
        for _ in 0..self.rng.usize(1..4) {
            let shape = view.shape().to_vec();
            let (rank, axis) = (shape.len(), self.rng.usize(..shape.len().max(1)));
            view = match self.rng.u8(..12) {
                0 | 1 => view.reshape(&self.factorise(element_count(&shape))),
                2 if may_repeat && rank < 5 && element_count(&shape) * 20 <= self.most_elements => {
                    let (axis, mut wider) = (self.rng.usize(..=rank), shape.clone());
                    wider.insert(axis, self.rng.usize(1..=20));
                    view.insert_axis(axis).broadcast(&wider)
                }
                _ if rank == 0 => view.insert_axis(0),
                3 | 4 => view.permute(&self.permutation(rank)),
                5 => view.flip(axis),
                6 => view.index(axis, self.rng.usize(..shape[axis])),
                7 if rank > 1 && self.rng.bool() => view.diagonal(
                    axis,
                    (axis + 1) % rank,
                    -(self.rng.usize(..shape[axis].min(3)) as isize),
                ),
                _ => {
                    let len = if self.rng.bool() {
                        self.rng.usize(1..=shape[axis])
                    } else {
                        shape[axis].saturating_sub(2).max(1)
                    };
                    self.slice(view, axis, len)
                }
            };
        }
        self.say(|| format!("{view:?}"));
        view
    }

    fn slice(&mut self, view: View, axis: usize, len: usize) -> View {
        let extent = view.shape()[axis];
        let longest_step = (extent - 1) / (len - 1).max(1);
        let step = if self.rng.bool() { 1 } else { self.rng.usize(1..=longest_step.max(1)) };
        let view =
            view.slice(axis, self.rng.usize(..extent - step * (len - 1)), step as isize, len);
        if self.rng.u8(..6) == 0 { view.flip(axis) } else { view }
    }

    fn factorise(&mut self, mut count: usize) -> Vec<usize> {
        let mut shape = Vec::new();
        for _ in 0..self.rng.usize(..3) {
            let factors: Vec<usize> =
                (1..=count).filter(|&factor| count.is_multiple_of(factor)).collect();
            shape.push(self.rng.choice(factors).unwrap());
            count /= shape[shape.len() - 1];
        }
        shape.push(count);
        shape
    }

    /// Something of this dtype and shape, made from `like` or another array where one will do.
    fn operand(&mut self, like: &Lazy, dtype: DType, shape: &[usize]) -> Lazy {
        let source =
            if self.rng.bool() { self.rng.choice(&self.arrays).unwrap_or(like) } else { like }
                .clone();
        let (have, want) = (element_count(source.shape()), element_count(shape));
        let turned = View::whole(source.shape()).permute(&self.permutation(source.shape().len()));
        let fits = |view: &View| {
            view.shape().len() == shape.len() && view.shape().iter().zip(shape).all(|(a, b)| a >= b)
        };
        let fitting = [turned.clone(), View::whole(source.shape())].into_iter().find(fits);
        let (source, view) = match (self.rng.u8(..10), fitting) {
            (0..6, Some(view)) => (
                source,
                (0..shape.len()).fold(view, |view, axis| self.slice(view, axis, shape[axis])),
            ),
            (0..7, _) if have >= want => {
                (source, self.slice(turned.reshape(&[have]), 0, want).reshape(shape))
            }
            (7, _) if want < 100 => (Lazy::iota(want), View::whole(&[want]).reshape(shape)),
            (8, _) => {
                let small: Vec<usize> =
                    shape.iter().map(|&extent| if self.rng.bool() { extent } else { 1 }).collect();
                (self.operand(like, dtype, &small), View::whole(&small).broadcast(shape))
            }
            _ => (self.input(dtype, shape), View::whole(shape)),
        };
        self.say(|| format!("operand {source:?} {view:?}"));
        self.cast(&source.view(&view), dtype)
    }

    fn operation(&mut self, arity: usize, dtype: DType) -> Elementwise {
        use Elementwise::*;
        // None of these tells one zero from the other, or makes a fraction.
        let exact = [
            Add, Subtract, Multiply, Maximum, Minimum, Less, Equal, Xor, Negative, Conj, Real,
            Imag, Invert, IsNan,
        ];
        let all: &[Elementwise] =
            if self.floats == Floats::Any && self.rng.bool() { &Elementwise::ALL } else { &exact };
        // A NaN's sign is left open, and these would show it.
        let usable = |op: &&Elementwise| {
            op.arity() == arity && op.accepts(dtype) && !matches!(op, Signbit | Copysign)
        };
        *self.rng.choice(all.iter().filter(usable).collect::<Vec<_>>()).unwrap()
    }

    fn combine(&mut self, x: &Lazy) -> Lazy {
        let y = if self.rng.u8(..5) == 0 {
            Lazy::scalar(self.scalar(x.dtype()))
        } else {
            self.operand(x, x.dtype(), x.shape())
        };
        if self.rng.u8(..8) == 0 {
            let condition = self.operand(x, DType::Bool, x.shape());
            return self.apply(Elementwise::Where, &[&condition, x, &y]);
        }
        let op = self.operation(2, x.dtype());
        self.apply(op, &[x, &y])
    }

    fn unary(&mut self, x: &Lazy) -> Lazy {
        let op = if self.rng.bool() {
            Elementwise::Cast(self.dtype())
        } else {
            self.operation(1, x.dtype())
        };
        self.apply(op, &[x])
    }

    /// The same values, but costly enough that fusion would rather not compute them twice.
    fn laboured(&mut self, x: &Lazy) -> Lazy {
        let rounds = self.rng.choice([0, 0, 6, 20]).unwrap();
        self.say(|| format!("{rounds} rounds on {x:?}"));
        (0..rounds).fold(x.clone(), |x, _| Lazy::elementwise(Elementwise::Maximum, &[&x, &x]))
    }

    fn reduce(&mut self, x: &Lazy) -> (Lazy, AxisSet) {
        use Reduction::*;
        let axes: AxisSet = (0..x.shape().len()).filter(|_| self.rng.bool()).collect();
        let op = self.rng.choice([Sum, Sum, Sum, Prod, Min, Max, ArgMin, ArgMax]).unwrap();
        let mut x = x.clone();
        if self.floats == Floats::Whole
            && matches!(op, Sum | Prod)
            && x.dtype().kind() >= Kind::Float
        {
            let dtype = if op == Prod { DType::Int32 } else { x.dtype() };
            x = self.cast(&self.cast(&x, DType::Int8), dtype);
        }
        if !op.accepts(x.dtype()) {
            x = self.cast(&x, if x.dtype().is_half() { DType::Float32 } else { DType::Int64 });
        }
        self.say(|| format!("{op:?} {x:?} {:?}", axes.iter().collect::<Vec<_>>()));
        (x.reduce(op, axes), axes)
    }

    /// `x` in a dtype that can be summed, and with values on which the order of adding is moot.
    fn summable(&self, x: &Lazy) -> Lazy {
        let dtype = match x.dtype() {
            DType::Bool => DType::Int64,
            half if half.is_half() => DType::Float32,
            other => other,
        };
        if self.floats == Floats::Any || dtype.kind() < Kind::Float {
            return self.cast(x, dtype);
        }
        let small = |part: Lazy| {
            let bits = Lazy::scalar(Scalar::from_i64(DType::Int8, 3));
            let part =
                Lazy::elementwise(Elementwise::And, &[&self.cast(&part, DType::Int8), &bits]);
            self.cast(&part, dtype.real())
        };
        if !dtype.is_complex() {
            return small(x.clone());
        }
        let [re, im] =
            [Elementwise::Real, Elementwise::Imag].map(|op| small(Lazy::elementwise(op, &[x])));
        Lazy::elementwise(Elementwise::Complex, &[&re, &im])
    }

    fn scan(&mut self, x: &Lazy) -> Lazy {
        use Reduction::*;
        if x.shape().is_empty() {
            return x.clone();
        }
        let (op, axis) = (
            self.rng.choice([Sum, Sum, Prod, Min, Max]).unwrap(),
            self.rng.usize(..x.shape().len()),
        );
        let x = match op {
            Prod if self.floats == Floats::Whole => self.cast(x, DType::Int32),
            // Which of several complex NaNs is the extreme is left open.
            Min | Max if x.dtype().is_complex() && self.floats == Floats::Any => {
                self.cast(x, x.dtype().real())
            }
            Min | Max if Sum.accepts(x.dtype()) => x.clone(),
            _ => self.summable(x),
        };
        let whole = View::whole(x.shape());
        let way = if self.rng.u8(..4) == 0 { whole.flip(axis) } else { whole };
        self.say(|| format!("scan {op:?} {x:?} {axis} {way:?}"));
        x.view(&way).scan(op, axis).view(&way)
    }

    fn product(&mut self, x: &Lazy) -> Lazy {
        let size = element_count(x.shape());
        let x = match x.shape() {
            [_, _, ..] => x.clone(),
            _ => x.view(&View::whole(x.shape()).reshape(&[1, size]).broadcast(&[2, size])),
        };
        let (rank, side) = (x.shape().len(), self.rng.usize(..2));
        let mut shape = x.shape().to_vec();
        shape.swap(rank - 2, rank - 1);
        let (free, inner) = (rank - 1 - side, rank - 2 + side);
        if shape[free] == 1 {
            return x;
        }
        // Neither the other factor nor the result may outgrow the program's arrays.
        let room = self.most_elements * shape[free].min(shape[inner]) / size;
        shape[free] = self.rng.usize(2..=room.clamp(2, 40).min(2 + 1_000_000 / size));
        let y = self.operand(&x, x.dtype(), &shape);
        let factors = [self.summable(&x), self.summable(&y)];
        self.say(|| format!("product {side} {factors:?}"));
        let dtype = factors[0].dtype();
        Lazy::product(&factors[side], &factors[1 - side], fusile_ir::Format::Of(dtype), dtype)
    }

    /// Combines `x` with a reduction of itself, as softmax does.
    fn normalise(&mut self, x: &Lazy) -> Lazy {
        let x = self.laboured(x);
        let (folded, axes) = self.reduce(&x);
        let spread =
            axes.iter().fold(View::whole(folded.shape()), View::insert_axis).broadcast(x.shape());
        let op = self.operation(2, x.dtype());
        self.apply(op, &[&x, &self.cast(&folded, x.dtype()).view(&spread)])
    }

    fn stencil(&mut self, x: &Lazy) -> Lazy {
        let mut x = x.clone();
        for _ in 0..self.rng.usize(1..4) {
            x = self.laboured(&x);
            let margins: Vec<usize> =
                x.shape().iter().map(|&extent| self.rng.usize(..extent.min(3))).collect();
            let mut shifted = || {
                let shift = |view: View, (axis, &margin): (usize, &usize)| {
                    view.slice(axis, self.rng.usize(..=margin), 1, x.shape()[axis] - margin)
                };
                margins.iter().enumerate().fold(View::whole(x.shape()), shift)
            };
            let views = [shifted(), shifted(), shifted(), shifted()];
            self.say(|| format!("stencil {views:?}"));
            let sum = views[1..]
                .iter()
                .map(|view| x.view(view))
                .reduce(|a, b| Lazy::elementwise(Elementwise::Add, &[&a, &b]));
            if self.rng.bool() { x.assign(&views[0], &sum.unwrap()) } else { x = sum.unwrap() }
        }
        x
    }

    fn concat(&mut self, x: &Lazy) -> Lazy {
        if x.shape().is_empty() || element_count(x.shape()) > 2 * self.most_elements {
            return x.clone();
        }
        let (axis, mut parts) = (self.rng.usize(..x.shape().len()), vec![x.clone()]);
        let count = self.rng.choice([1, 1, 2, 3, 9]).unwrap();
        for _ in 0..count {
            let mut shape = x.shape().to_vec();
            shape[axis] =
                if self.rng.bool() { 1 } else { self.rng.usize(1..=shape[axis].div_ceil(count)) };
            parts.push(self.operand(x, x.dtype(), &shape));
        }
        self.rng.shuffle(&mut parts);
        self.say(|| format!("concat {axis} {parts:?}"));
        Lazy::concat(axis, &parts.iter().map(Input::Whole).collect::<Vec<_>>())
    }

    fn roll(&mut self, x: &Lazy) -> Lazy {
        (0..x.shape().len()).fold(x.clone(), |x, axis| {
            let extent = x.shape()[axis];
            let cut = self.rng.choice([0, 1, extent - 1, extent / 3]).unwrap();
            self.say(|| format!("roll {x:?} {axis} {cut}"));
            let part = |start, len| x.view(&View::whole(x.shape()).slice(axis, start, 1, len));
            Lazy::concat(axis, &[&part(cut, extent - cut), &part(0, cut)].map(Input::Whole))
        })
    }

    fn gather(&mut self, x: &Lazy) -> Lazy {
        let source = if self.rng.bool() { x.clone() } else { x.view(&self.view(x.shape(), true)) };
        let (mut shape, mut picks) = (Vec::new(), Vec::new());
        for &extent in source.shape() {
            let is_indexed = self.rng.bool();
            picks.push(if is_indexed { Pick::Indexed } else { Pick::Along(shape.len() as u8) });
            if !is_indexed || self.rng.u8(..4) > 0 {
                shape.push(if is_indexed { self.rng.usize(1..=extent + 1) } else { extent });
            }
        }
        let indexed = picks.iter().filter(|&&pick| pick == Pick::Indexed);
        let indices: Vec<Lazy> = indexed.map(|_| self.operand(x, DType::Int64, &shape)).collect();
        self.say(|| format!("gather {source:?} {picks:?} {indices:?}"));
        source.gather(&picks, &indices.iter().collect::<Vec<_>>(), &shape)
    }

    fn write(&mut self, mut x: Lazy) -> Lazy {
        let view = self.view(x.shape(), false);
        let mut value = if self.rng.u8(..5) == 0 {
            Lazy::scalar(self.scalar(x.dtype()))
        } else {
            self.operand(&x, x.dtype(), view.shape())
        };
        if self.rng.bool() {
            value = self.apply(Elementwise::Add, &[&x.view(&view), &value]);
        }
        self.say(|| format!("assign {x:?} {value:?}"));
        x.assign(&view, &value);
        x
    }
}
