//! Choosing the worker for a new client. The choice is final: connections never move.

use std::cell::Cell;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::net::IpAddr;

use clap::ValueEnum;

use crate::{LoadMeter, Seat};

/// A way of spreading clients over workers.
#[derive(ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Balance {
    /// Each worker in turn
    #[default]
    RoundRobin,
    /// The worker with the fewest open connections
    LeastConnections,
    /// Always the same worker for the same client address
    IpHash,
    /// The worker whose loop has lately spent the most time asleep
    LeastBusy,
}

impl Balance {
    /// Measuring load costs a little in every turn, so it is done only if it will be used.
    pub(crate) fn meter(self) -> LoadMeter {
        if self == Self::LeastBusy { LoadMeter::on() } else { LoadMeter::off() }
    }
}

pub(crate) struct Balancer {
    balance: Balance,
    next: Cell<usize>,
}

impl Balancer {
    pub(crate) fn new(balance: Balance) -> Self {
        Self { balance, next: Cell::new(0) }
    }

    /// The index of the worker for a client at `peer`.
    pub(crate) fn choose(&self, seats: &[Seat], peer: IpAddr) -> usize {
        let in_turn = self.next.get();
        self.next.set((in_turn + 1) % seats.len());
        // The first of equals wins. We start from the worker whose turn it is, so equals take turns.
        let candidates = seats[in_turn..].iter().chain(&seats[..in_turn]);
        let best = match self.balance {
            Balance::RoundRobin => return in_turn,
            Balance::IpHash => return hash(peer) % seats.len(),
            Balance::LeastConnections => candidates.min_by_key(|seat| seat.status.connections()),
            Balance::LeastBusy => {
                candidates.min_by_key(|seat| (band(seat), seat.status.connections()))
            }
        };
        best.expect("a pool has a worker").index
    }
}

/// Hashes only the address. The port and the descriptor differ for each connection of one client.
fn hash(peer: IpAddr) -> usize {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(peer.to_canonical()) as usize
}

/// Which fifth the worker's load is in, from 0 to 4. A new client takes a while to show in the load.
/// If we compared exact loads, one worker would stay lowest and get a whole burst of clients.
fn band(seat: &Seat) -> u8 {
    (seat.load.busy_fraction() * 5.0).min(4.0) as u8
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::net::Ipv4Addr;

    use five_servers_common::Status;

    use super::*;

    const PEER: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

    fn three_seats() -> Vec<Seat> {
        let status = Status::default();
        (0..3)
            .map(|index| Seat { index, status: status.add_worker(), load: LoadMeter::off() })
            .collect()
    }

    #[test]
    fn round_robin_takes_each_worker_in_turn() {
        let (seats, balancer) = (three_seats(), Balancer::new(Balance::RoundRobin));
        assert_eq!([(); 4].map(|()| balancer.choose(&seats, PEER)), [0, 1, 2, 0]);
    }

    #[test]
    fn the_emptiest_worker_is_chosen_until_it_catches_up() {
        for balance in [Balance::LeastConnections, Balance::LeastBusy] {
            let (seats, balancer) = (three_seats(), Balancer::new(balance));
            let mut tickets = Vec::from([0, 0, 2, 2].map(|index| seats[index].status.admit()));
            for _ in 0..2 {
                assert_eq!(balancer.choose(&seats, PEER), 1);
                tickets.push(seats[1].status.admit());
            }
            tickets.remove(0);
            assert_eq!(balancer.choose(&seats, PEER), 0);
        }
    }

    #[test]
    fn an_address_keeps_its_worker_and_addresses_spread() {
        let (seats, balancer) = (three_seats(), Balancer::new(Balance::IpHash));
        let mut used = HashSet::new();
        for host in 0..100 {
            let address = Ipv4Addr::new(127, 0, 0, host);
            let worker = balancer.choose(&seats, address.into());
            assert_eq!(balancer.choose(&seats, address.to_ipv6_mapped().into()), worker);
            used.insert(worker);
        }
        assert_eq!(used.len(), 3);
    }
}
