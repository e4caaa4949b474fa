//! A program that has Fusile's crates as git dependencies.

use fusile::{Array, array, linalg};
use fusile_fields::{Center, Dimension, Field, Formula, Grid};

fn main() -> fusile::Result<()> {
    assert_eq!((Array::arange(0, 1000, 1) * 2).sum(..).item::<i64>(), 999_000);
    assert_eq!(linalg::det(&array![[2, 0], [0, 4]]).item::<f64>(), 8.0);

    let grid = Grid::rectilinear([(); 3].map(|()| Dimension::periodic(4, 0.0..1.0)))?;
    let height = Field::new(&grid, [Center; 3], Formula::new(|[_, _, z]| 8.0 * z))?;
    assert_eq!(height.values()?.max(..).item::<f64>(), 7.0);
    println!("The crates work.");
    Ok(())
}
