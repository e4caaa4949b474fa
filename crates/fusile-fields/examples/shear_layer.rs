//! Incompressible flow with buoyancy, in which a stratified shear layer rolls up into billows.

use clap::Parser;
use fusile::{DType, Device, s, where_};
use fusile_fields::netcdf::{Mode, Writer};
use fusile_fields::{
    Axis, Center, Condition, Dimension, Face, Field, Formula, Grid, Options, Poisson, Topology,
    divergence, dx, dz,
};
use std::f64::consts::TAU;
use std::path::{Path, PathBuf};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Williamson's third-order Runge-Kutta scheme: how much of the last increment each stage keeps, and
/// how much of the new one it adds.
const STAGES: [(f64, f64); 3] =
    [(0.0, 1.0 / 3.0), (-5.0 / 9.0, 15.0 / 16.0), (-153.0 / 128.0, 8.0 / 15.0)];

/// The Boussinesq equations on a C-grid, between solid walls that exert no drag.
struct Model {
    /// The three velocities, and the buoyancy.
    state: [Field; 4],
    increments: [Field; 4],
    tendencies: [Field; 4],
    pressure: Poisson,
}

impl Model {
    fn new(grid: &Grid, viscosity: f64) -> Result<Model> {
        let velocity = |normal: Axis| {
            let location = Axis::ALL.map(|axis| if axis == normal { Face } else { Center });
            let walls = Options::default().walls(normal, Condition::normal_flow(0));
            let is_walled = grid[normal].topology() == Topology::Bounded;
            Field::with(grid, location, 0, if is_walled { walls } else { Options::default() })
        };
        let fields = || -> Result<[Field; 4]> {
            let [u, v, w] = Axis::ALL.map(velocity);
            Ok([u?, v?, w?, Field::new(grid, [Center; 3], 0)?])
        };
        let (state, increments) = (fields()?, fields()?);
        let [u, v, w, b] = state.each_ref().map(|field| transport(field, &state[..3], viscosity));
        let tendencies = [u?, v?, w? + &state[3], b?];
        Ok(Model { state, increments, tendencies, pressure: Poisson::new(grid)? })
    }

    fn step(&self, dt: f64) -> Result<()> {
        let [u, v, w, _] = &self.state;
        for (kept, added) in STAGES {
            for (increment, tendency) in self.increments.iter().zip(&self.tendencies) {
                increment.set(kept * increment + tendency)?;
            }
            for (field, increment) in self.state.iter().zip(&self.increments) {
                field.set(field + added * dt * increment)?;
            }
            self.pressure.project(u, v, w)?;
            let values = self.state.iter().chain(&self.increments).map(Field::values);
            fusile::try_eval(&values.collect::<fusile::Result<Vec<_>>>()?)?;
        }
        Ok(())
    }
}

/// How fast advection and diffusion change `field`.
fn transport(field: &Field, velocity: &[Field], viscosity: f64) -> fusile::Result<Field> {
    let [x, y, z] = Axis::ALL.map(|axis| -> fusile::Result<Field> {
        let gradient = field.derivative(axis)?;
        let place = gradient.location();
        Ok(viscosity * gradient - velocity[axis as usize].at(place)? * field.at(place)?)
    });
    divergence(&x?, &y?, &z?)
}

/// Red is clockwise, and blue anticlockwise.
fn draw(vorticity: &Field, path: &Path) -> Result<()> {
    let rows =
        vorticity.values()?.to_device(Device::Cpu).slice(s![.., 0, ..;-1]).t().expand_dims(2);
    let [red, blue] = [[0.35f32, 1.0, 0.9], [0.95, 0.7, 0.3]]
        .map(|ink| fusile::Array::from(ink).to_device(Device::Cpu));
    let ink = where_(rows.greater(0), red, blue) * rows.abs() / rows.abs().max(..);
    let [height, width] = [0, 1].map(|axis| rows.shape()[axis] as u32);
    let mut picture = png::Encoder::new(std::fs::File::create(path)?, width, height);
    picture.set_color(png::ColorType::Rgb);
    Ok(picture
        .write_header()?
        .write_image_data(&(255.0 * (1.0 - ink)).astype(DType::UInt8).to_vec())?)
}

/// Rolls up a stratified shear layer, and writes shear_layer.nc and shear_layer.png.
#[derive(Parser)]
struct Arguments {
    /// Such as cpu or vulkan
    #[arg(long)]
    device: Option<Device>,
    /// Cells from bottom to top
    #[arg(long, default_value_t = 256)]
    levels: usize,
    /// When to stop
    #[arg(long, default_value_t = 56.0)]
    time: f64,
    /// With no suffix
    #[arg(long, default_value = "shear_layer")]
    output: PathBuf,
}

fn run(Arguments { device, levels, time, output }: Arguments) -> Result<()> {
    let (x, z) =
        (Dimension::periodic(3 * levels, 0.0..45.0), Dimension::bounded(levels, -7.5..7.5));
    let grid = Grid::rectilinear([x, Dimension::flat(), z])?.with_dtype(DType::Float32)?;
    let grid = grid.with_device(device.unwrap_or(grid.device()))?;
    let spacing = 15.0 / levels as f64;
    let model = Model::new(&grid, spacing / 40.0)?;
    let [u, v, w, b] = &model.state;
    u.set(Formula::new(|[_, _, z]| z.tanh()))?;
    b.set(Formula::new(|[_, _, z]| 0.08 * z.tanh()))?;
    w.set(Formula::new(|[x, _, z]| 0.02 * (TAU * x / 15).sin() * (-z * z).exp()))?;

    let (vorticity, sources) = (dz(u) - dx(w), divergence(u, v, w)?.abs());
    let fields = [("u", u), ("w", w), ("b", b), ("vorticity", &vorticity)];
    let mut file = Writer::open(output.with_extension("nc"), &fields, Mode::Overwrite)?;

    let (records, start) = (10, std::time::Instant::now());
    let interval = time / f64::from(records);
    let steps = (interval / (0.6 * spacing)).ceil();
    for record in 1..=records {
        (0..steps as usize).try_for_each(|_| model.step(interval / steps))?;
        let now = interval * f64::from(record);
        file.append(now)?;
        let (worst, elapsed) = (sources.values()?.max(..).item::<f32>(), start.elapsed());
        println!("{:3}%  t = {now:5.1}  divergence {worst:.0e}  {elapsed:.1?}", 10 * record);
    }
    draw(&vorticity, &output.with_extension("png"))
}

fn main() {
    if let Err(error) = run(Arguments::parse()) {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taylor_green_vortex_decays_at_its_rate() -> Result<()> {
        let side = Dimension::periodic(32, 0.0..TAU);
        let model = Model::new(&Grid::rectilinear([side.clone(), side, Dimension::flat()])?, 0.1)?;
        let [u, v, w, _] = &model.state;
        u.set(Formula::new(|[x, y, _]| x.sin() * y.cos()))?;
        v.set(Formula::new(|[x, y, _]| -x.cos() * y.sin()))?;
        let largest = |field: &Field| field.values().unwrap().abs().max(..).item::<f64>();
        let start = largest(u);
        (0..20).try_for_each(|_| model.step(0.05))?;
        assert!(((start / largest(u)).ln() / 0.2 - 1.0).abs() < 0.004);
        assert!(largest(&divergence(u, v, w)?) < 1e-14);
        Ok(())
    }

    #[test]
    fn it_writes_its_files() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let output = folder.path().join("run");
        run(Arguments { device: Some(Device::Cpu), levels: 8, time: 1.0, output: output.clone() })?;
        assert_eq!(
            fusile_fields::netcdf::Reader::open(output.with_extension("nc"))?.times()?.len(),
            10
        );
        assert!(std::fs::read(output.with_extension("png"))?.starts_with(b"\x89PNG"));
        Ok(())
    }
}
