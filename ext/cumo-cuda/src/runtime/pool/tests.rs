use std::cell::{Cell, RefCell};

use cumo_ir::ErrorKind;
use proptest::prelude::*;

use super::*;

const MIB: usize = 1 << 20;

/// A device of one gibibyte, with a clock of its own. Its allocations touch, as a driver's do.
struct Device {
    held: RefCell<Vec<(Address, usize)>>,
    end: Cell<Address>,
    allocations: Cell<usize>,
    is_busy: Cell<bool>,
    now: Cell<Instant>,
}

impl Device {
    fn new() -> Device {
        let (end, allocations, is_busy, now) = (0.into(), 0.into(), false.into(), Instant::now().into());
        Device { held: RefCell::default(), end, allocations, is_busy, now }
    }

    fn held(&self) -> usize {
        self.held.borrow().iter().map(|(_, bytes)| bytes).sum()
    }
}

impl Source for Device {
    fn allocate(&self, bytes: usize) -> Result<Option<Address>> {
        Ok((bytes <= 1024 * MIB - self.held()).then(|| {
            self.allocations.update(|count| count + 1);
            self.held.borrow_mut().push((self.end.get(), bytes));
            self.end.replace(self.end.get() + bytes as Address)
        }))
    }

    fn free(&self, address: Address) {
        let position = self.held.borrow().iter().position(|held| held.0 == address);
        self.held.borrow_mut().swap_remove(position.expect("it was allocated, and is freed once"));
    }

    fn is_busy(&self) -> bool {
        self.is_busy.get()
    }

    fn now(&self) -> Instant {
        self.now.get()
    }
}

/// A pool that takes its device for a large one, and so cuts any slab.
fn unlimited() -> (Pool, Device) {
    (Pool::new(usize::MAX, usize::MAX), Device::new())
}

fn use_together(pool: &mut Pool, device: &Device, sizes: &[usize]) {
    let blocks: Vec<_> = sizes.iter().map(|&bytes| pool.take(device, bytes, true).unwrap()).collect();
    blocks.into_iter().for_each(|block| pool.give_back(device, block));
}

#[test]
fn sizes_round_up_and_blocks_are_reused() {
    let (mut pool, device) = unlimited();
    let first = pool.take(&device, 4000, true).unwrap();
    assert_eq!(pool.usage(), Usage { used_bytes: 4096, free_bytes: 0, free_blocks: 0 });
    pool.give_back(&device, first);
    assert_ne!(pool.take(&device, 0, true).unwrap().address, first.address);
    assert_eq!(pool.usage(), Usage { used_bytes: 512, free_bytes: 4096, free_blocks: 1 });
    assert_eq!(pool.take(&device, 3900, true).unwrap().address, first.address);
}

#[test]
fn a_free_slab_is_cut_and_joined_again() {
    let (mut pool, device) = unlimited();
    for sizes in [&[200][..], &[50, 20, 130], &[199], &[100, 100]] {
        use_together(&mut pool, &device, &sizes.iter().map(|size| size * MIB).collect::<Vec<_>>());
    }
    assert_eq!(device.allocations.get(), 1);
}

#[test]
fn a_small_block_does_not_pin_a_large_slab() {
    let (mut pool, device) = unlimited();
    use_together(&mut pool, &device, &[900 * MIB]);
    pool.take(&device, MIB, true).unwrap();
    pool.take(&device, 1000 * MIB, true).unwrap();
}

#[test]
fn a_block_does_not_pin_much_of_the_device_or_of_the_limit() {
    for (limit, unit) in [(usize::MAX, MIB), (MIB, 1024)] {
        let (mut pool, device) = (Pool::new(1024 * MIB, limit), Device::new());
        use_together(&mut pool, &device, &[700 * unit]);
        pool.take(&device, 256 * unit, true).unwrap();
        pool.take(&device, 700 * unit, true).unwrap();
    }
}

#[test]
fn growing_sizes_do_not_pile_up() {
    let (mut pool, device) = unlimited();
    for mebibytes in 16..200 {
        use_together(&mut pool, &device, &[mebibytes * MIB]);
        assert!(device.held() <= ALWAYS_KEPT_BYTES + mebibytes * MIB);
    }
}

#[test]
fn a_loop_over_unlike_sizes_stops_allocating() {
    let (mut pool, device) = unlimited();
    let mut allocations_of_round = || {
        for sizes in [&[400 * MIB][..], &[30 * MIB; 7], &[90 * MIB, 100 * MIB], &[100_000; 500]] {
            use_together(&mut pool, &device, sizes);
        }
        device.now.update(|now| now + SHELF_LIFE / 3);
        device.allocations.take()
    };
    let counts: Vec<_> = (0..20).map(|_| allocations_of_round()).collect();
    assert_eq!(counts[3..], [0; 17], "{counts:?}");
}

#[test]
fn slabs_that_are_not_wanted_go_back_once_the_device_is_idle() {
    let (mut pool, device) = unlimited();
    use_together(&mut pool, &device, &[300 * MIB]);
    for (is_busy, held) in [(true, 301 * MIB), (false, MIB)] {
        device.is_busy.set(is_busy);
        for _ in 0..2 {
            device.now.update(|now| now + 2 * SHELF_LIFE);
            use_together(&mut pool, &device, &[MIB]);
        }
        assert_eq!(device.held(), held);
    }
}

#[test]
fn a_mostly_free_pool_shrinks_before_it_grows_but_not_twice_in_a_row() {
    let (mut pool, device) = unlimited();
    use_together(&mut pool, &device, &[512 * MIB]);
    device.now.update(|now| now + SHELF_LIFE / 10);
    use_together(&mut pool, &device, &[8 * MIB; 10]);
    assert_eq!(device.held(), 80 * MIB);
    use_together(&mut pool, &device, &[512 * MIB]);
    use_together(&mut pool, &device, &[8 * MIB; 11]);
    assert_eq!(device.held(), 600 * MIB);
}

#[test]
fn many_blocks_of_one_size_share_slabs() {
    let (mut pool, device) = unlimited();
    use_together(&mut pool, &device, &[512; 1000]);
    assert!(device.allocations.get() < 40);
}

#[test]
fn a_block_goes_back_the_way_it_came() {
    let (mut pool, device) = unlimited();
    for block in [true, false].map(|pooled| pool.take(&device, 512, pooled).unwrap()) {
        pool.give_back(&device, block);
    }
    assert_eq!((device.held(), pool.usage().free_blocks), (512, 1));
}

#[test]
fn free_blocks_make_way_before_a_request_fails() {
    for (limit, size) in [(usize::MAX, 600 * MIB), (MIB, 600 << 10)] {
        let (mut pool, device) = (Pool::new(usize::MAX, limit), Device::new());
        use_together(&mut pool, &device, &[size]);
        pool.take(&device, size + 512, true).unwrap();
        for wanted in [size, isize::MAX as usize - 1024, usize::MAX - 7] {
            let error = pool.take(&device, wanted, true).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::DeviceOutOfMemory);
            assert!(error.to_string().contains(&format!(" {wanted} bytes")), "{error}");
        }
        assert_eq!(pool.usage().total_bytes(), size + 512);
    }
}

#[test]
fn limits_take_units() {
    assert_eq!(["1000", "512M", "2 GiB"].map(parse_bytes), [Some(1000), Some(512 << 20), Some(2 << 30)]);
    assert_eq!(["G", "-1", "1.5G", "99999999999999G"].map(parse_bytes), [None; 4]);
}

proptest! {
    #[test]
    fn blocks_lie_apart_inside_one_allocation_and_all_goes_back(
        steps in prop::collection::vec((1..100usize, prop::sample::select(&[8, 15, 21][..]), 0..20usize), 1..300),
    ) {
        let ((mut pool, device), mut live) = (unlimited(), Vec::<Allocation>::new());
        for (count, shift, action) in steps {
            match action {
                0 => device.now.update(|now| now + 2 * SHELF_LIFE),
                1..10 if !live.is_empty() => pool.give_back(&device, live.swap_remove(count % live.len())),
                _ => if let Ok(block) = pool.take(&device, count << shift, true) {
                    let end = |block: &Allocation| block.address + block.bytes as Address;
                    prop_assert!(live.iter().all(|other| end(other) <= block.address || end(&block) <= other.address));
                    live.push(block);
                },
            }
            for block in &live {
                let holds = |&(start, bytes): &(Address, usize)| {
                    start <= block.address && block.address + block.bytes as Address <= start + bytes as Address
                };
                prop_assert!(device.held.borrow().iter().any(holds));
            }
            prop_assert_eq!(device.held(), pool.usage().total_bytes());
        }
        live.into_iter().for_each(|block| pool.give_back(&device, block));
        pool.release_free_blocks(&device);
        prop_assert_eq!((device.held(), pool.usage()), (0, Usage::default()));
    }
}
