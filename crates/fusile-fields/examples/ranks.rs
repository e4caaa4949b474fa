//! Heat spreads around an island, on as many ranks as `mpiexec` starts.
//!
//! Build it with `cargo build -p fusile-fields --example ranks --features mpi`. Its argument is the number of steps.

use fusile::Result;
use fusile::ranks::Communicator;
use fusile_fields::{Center, Dimension, Field, Formula, Grid, Partition, laplacian};

fn main() {
    let steps =
        std::env::args().nth(1).map_or(100, |steps| steps.parse().expect("a number of steps"));
    fusile::ranks::run(|ranks| spread(ranks, steps));
}

fn spread(ranks: &Communicator, steps: usize) -> Result<()> {
    let grid = Grid::rectilinear([
        Dimension::periodic(61, 0.0..61.0),
        Dimension::bounded(47, 0.0..47.0),
        Dimension::flat(),
    ])?;
    let grid = grid.with_land(Formula::new(|[x, y, _]| (x - 30).hypot(y - 20).less(9)))?;
    let grid = grid.split(ranks, Partition::Best)?;

    let heat = Field::new(&grid, [Center; 3], Formula::new(|[x, _, _]| x.less(20)))?;
    for _ in 0..steps {
        heat.set(&heat + 0.2 * laplacian(&heat)?)?;
    }
    let [total, spread] =
        [heat.integral(..)?, heat.norm()?].map(|number| number.values()?.try_item::<f64>());
    if let Some(all) = heat.gather()? {
        println!("{:?} cells hold {:.9}, with a norm of {}", all.shape(), total?, spread?);
    }
    Ok(())
}
