//! A scatter of a few rows, as a kernel that a native loop can inline.

use fusile_ir::DType;
use fusile_ir::kernel::{Access, Builder, Kernel, Place, Pure, Slot, Type, Values};
use fusile_ir::primitive::Comparison;

/// The kernel of one unit that writes rows of `word`s over those of its target.
///
/// It takes the target, the indices and the values; and then how many indices, rows and words in a row there are,
/// and the words from one index's values to the next's.
pub fn put(word: DType) -> Kernel {
    let code = Builder::default();
    let [count, rows, width, step] =
        [3, 4, 5, 6].map(|slot| code.pure(Type::INDEX, Pure::Argument(slot)));
    let element = |slot, index| Access { place: Place::Buffer(slot), index, mask: None };
    let (zero, one) = (code.index(0), code.index(1));
    code.count([zero, count], one, &[], |at, _| {
        let index = code.load(Type::INDEX, element(1, at));
        let from_the_end = code.compare(Comparison::Lt, index, zero);
        let row = code.select(from_the_end, code.add(index, rows), index);
        code.count([zero, width], one, &[], |column, _| {
            let source = element(2, code.add(code.mul(at, step), column));
            let target = element(0, code.add(code.mul(row, width), column));
            code.store(target, code.load(Type::scalar(word), source));
            Values::new()
        })
    });
    code.finish([[Slot::Buffer; 3].as_slice(), &[Slot::Scalar(DType::Int64); 4]].concat())
}
