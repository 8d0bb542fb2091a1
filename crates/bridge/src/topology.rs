//! Which TPU runs each core of each replica of a cluster.

use crate::devices::{self, Device};
use crate::marks;
use crate::wrappers::{REPLICATE, enclosing};
use std::collections::BTreeMap;
use tfmill_ir::{Bytes, FromAttr, Ir, Op, Result, ensure};
use tfmill_tf_files::Message;
use tfmill_tf_files::proto::{CoreDevices, DeviceAssignment, Topology};

/// Three axes between chips, and one between the cores of a chip.
const MESH_RANK: usize = 4;

pub(crate) struct Placement {
    /// The host that compiles.
    pub compiler: Device,
    /// By replica, then by core. Neither is empty.
    pub tpus: Vec<Vec<Device>>,
    /// Present if the cluster has a topology.
    pub assignment: Option<DeviceAssignment>,
}

/// An attribute that a cluster cannot do without.
pub(crate) fn required<T: FromAttr>(ir: &Ir, cluster: Op, name: &str, what: &str) -> Result<T> {
    ir.get(cluster, name).ok_or_else(|| ir.error(cluster, format!("needs {what} in '{name}'")))
}

impl Placement {
    pub fn of(ir: &Ir, cluster: Op) -> Result<Placement> {
        let replicas =
            enclosing(ir, cluster, REPLICATE).map_or(1, |op| crate::replicate::count(ir, op));
        let cores = required(ir, cluster, marks::CORES, "a count")?;
        let topology: Bytes = required(ir, cluster, "topology", "a string")?;
        let assigned: Vec<i64> = required(ir, cluster, "device_assignment", "a list of integers")?;
        Placement::new(&devices::available(ir, cluster)?, replicas, cores, topology, &assigned)
            .map_err(|error| ir.error(cluster, format!("cannot be placed: {}", error.message)))
    }

    fn new(
        devices: &[Device],
        replicas: usize,
        cores: usize,
        topology: Bytes,
        assigned: &[i64],
    ) -> Result<Placement> {
        ensure!(cores >= 1, "a replica needs at least one core");
        let (compiler, tasks) = tpus_by_task(devices)?;
        if topology.is_empty() {
            let all = tasks.concat();
            ensure!(assigned.is_empty(), "a device assignment needs a topology");
            ensure!(cores == 1, "{cores} cores for each replica need a topology");
            ensure!(
                replicas == 1 || replicas == all.len(),
                "without a topology there must be 1 replica or {}, not {replicas}",
                all.len()
            );
            let tpus = all.into_iter().take(replicas).map(|tpu| vec![tpu]).collect();
            return Ok(Placement { compiler, tpus, assignment: None });
        }
        let topology = Topology::decode(topology).map_err(|_| "the topology does not decode")?;
        let mut free = mesh(&topology, &tasks)?;
        let expected = replicas.saturating_mul(cores).saturating_mul(MESH_RANK);
        ensure!(
            assigned.len() == expected,
            "the device assignment needs {expected} numbers, not {}",
            assigned.len()
        );
        let mut tpus = vec![Vec::new(); replicas];
        let mut ids = vec![CoreDevices::default(); cores];
        for (index, place) in assigned.chunks(MESH_RANK).enumerate() {
            let (tpu, id) = free.remove(place).ok_or(format!("no TPU is free at {place:?}"))?;
            tpus[index / cores].push(tpu);
            ids[index % cores].by_replica.push(id);
        }
        let assignment =
            DeviceAssignment { replicas: replicas as i32, cores: cores as i32, devices: ids };
        Ok(Placement { compiler, tpus, assignment: Some(assignment) })
    }

    pub fn cores(&self) -> usize {
        self.tpus[0].len()
    }
}

/// The host of the first TPU system, and the TPUs of each.
fn tpus_by_task(devices: &[Device]) -> Result<(Device, Vec<Vec<Device>>)> {
    let sorted = |keep: &dyn Fn(&Device) -> bool| {
        let mut found: Vec<Device> =
            devices.iter().filter(|device| keep(device)).cloned().collect();
        found.sort();
        found
    };
    let systems = sorted(&|device| device.is("TPU_SYSTEM") && device.id == Some(0));
    let first = systems.first().ok_or("'tf.devices' has no TPU_SYSTEM")?;
    ensure!(
        systems.iter().all(|system| (&system.job, system.replica) == (&first.job, first.replica)),
        "the TPU systems must be of one job and one replica"
    );
    let tpus =
        |system: &Device| sorted(&|tpu| tpu.is("TPU") && tpu.task_name() == system.task_name());
    let tasks: Vec<Vec<Device>> = systems.iter().map(tpus).collect();
    ensure!(!tasks[0].is_empty(), "'tf.devices' has no TPU beside {first}");
    ensure!(
        tasks.iter().all(|task| task.len() == tasks[0].len()),
        "all tasks need equally many TPUs"
    );
    Ok((first.host(), tasks))
}

/// The TPU at each place of the mesh, and XLA's number for it.
fn mesh(topology: &Topology, tasks: &[Vec<Device>]) -> Result<BTreeMap<Vec<i64>, (Device, i64)>> {
    let shape = &topology.mesh_shape;
    ensure!(
        shape.len() == MESH_RANK && shape.iter().all(|size| (1..1 << 15).contains(size)),
        "{shape:?} is not the shape of a mesh"
    );
    let (stated, real) =
        ([topology.tasks, topology.devices_per_task], [tasks.len(), tasks[0].len()]);
    ensure!(
        stated.map(i64::from) == real.map(|count| count as i64),
        "the topology has {stated:?} tasks and TPUs in each, but 'tf.devices' has {real:?}"
    );
    let tpus = tasks.concat();
    let expected = tpus.len() * MESH_RANK;
    ensure!(topology.coordinates.len() == expected, "the topology needs {expected} coordinates");
    let mut mesh = BTreeMap::new();
    for (tpu, place) in tpus.into_iter().zip(topology.coordinates.chunks(MESH_RANK)) {
        let is_inside = place.iter().zip(shape).all(|(at, &size)| (0..size).contains(at));
        ensure!(is_inside, "{place:?} lies outside the mesh {shape:?}");
        let place: Vec<i64> = place.iter().map(|&at| at.into()).collect();
        let id = [2, 1, 0, 3].iter().fold(0, |id, &axis| id * i64::from(shape[axis]) + place[axis]);
        ensure!(mesh.insert(place.clone(), (tpu, id)).is_none(), "two TPUs are at {place:?}");
    }
    Ok(mesh)
}

/// Where the host part of one core of a cluster runs.
pub(crate) struct Host {
    pub device: String,
    /// The number of the TPU that it talks to. `None` if that depends on the replica.
    pub ordinal: Option<i64>,
}

impl Host {
    pub fn of(ir: &Ir, cluster: Op, core: usize) -> Result<Host> {
        if enclosing(ir, cluster, REPLICATE).is_some() {
            return Ok(Host { device: marks::host_alias(core), ordinal: None });
        }
        let devices = devices::available(ir, cluster)?;
        if devices.iter().any(|device| device.is("TPU")) {
            let placement = Placement::of(ir, cluster)?;
            let tpu = placement.tpus[0]
                .get(core)
                .ok_or_else(|| ir.error(cluster, "has too few cores"))?;
            return Ok(Host {
                device: tpu.host().to_string(),
                ordinal: Some(tpu.id.unwrap_or(0).into()),
            });
        }
        let cpus = devices.iter().filter(|device| device.is("CPU"));
        let cpu = cpus.min_by_key(|cpu| (cpu.job.as_deref() != Some("localhost"), *cpu));
        let cpu =
            cpu.ok_or_else(|| ir.error(cluster, "needs a host, but 'tf.devices' has no CPU"))?;
        Ok(Host { device: cpu.to_string(), ordinal: Some(0) })
    }
}
