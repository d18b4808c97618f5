//! Any named resource reaches the template, less its overhead, with no code of its own.

// ANCHOR: program
use in_memory_provider::InMemory;
use scalewright::{Quantity, testing::Autoscaler};

const CONFIG: &str = "
cluster: demo
instanceTypes:
  - name: video
    resources: {cpu: 4, memory: 16Gi, example.com/encoder: 2}
    overhead: {cpu: 0.1, memory: 1.5Gi}
nodeGroups:
  - {id: video, instanceType: video, zone: zone-a, minSize: 0, maxSize: 5}
";

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let autoscaler = Autoscaler::<InMemory>::machines(CONFIG).await?;
    let node = autoscaler.template("video").await?;
    let status = node.status.ok_or("no status")?;

    println!("{:20} {:9} allocatable", "resource", "capacity");
    for (name, capacity) in &status.capacity {
        let allocatable = &status.allocatable[name];
        println!("{name:20} {:9} {}", capacity.string, allocatable.string);
    }
    assert_eq!(status.allocatable["cpu"].string, "3900m");
    assert_eq!(status.allocatable["memory"].string, "14848Mi");
    assert_eq!(status.allocatable["example.com/encoder"].string, "2");
    assert_eq!(status.allocatable["pods"].string, "110");

    assert_eq!("0.5".parse::<Quantity>()?, Quantity::milli(500));
    assert!("4G".parse::<Quantity>()? < Quantity::gibibytes(4));
    println!("\n{}", "4GB".parse::<Quantity>().unwrap_err());
    Ok(())
}
// ANCHOR_END: program
