//! The kit's behaviour suite on a real account, where it creates and deletes three machines:
//!
//! ```sh
//! TEST_CONFIG=config.yaml TEST_GROUP=web cargo test --test account
//! ```

use std::env;

use openstack_provider::OpenStack;
use scalewright::testing::check_account;

#[tokio::test]
async fn a_group_grows_and_shrinks() {
    let config = env::var("TEST_CONFIG").expect("set TEST_CONFIG to a configuration file");
    let group = env::var("TEST_GROUP").expect("set TEST_GROUP to an empty group of that file");
    check_account::<OpenStack>(config, &group).await.unwrap();
}
