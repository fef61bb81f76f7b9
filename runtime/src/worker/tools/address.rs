//! Tells the public internet from this machine, its network and the cloud's own services.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub(super) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let reserved = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
        // Azure's platform address, which is not in a private range.
        | [168, 63, 129, 16]
    );
    !(reserved
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let inner = |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // NAT64 and 6to4 carry an IPv4 address.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => inner(high, low),
        [0x2001, 0..0x200 | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::is_public;

    #[test]
    fn only_addresses_on_the_internet_are_public() {
        let private = "0.0.0.0 127.0.0.1 127.9.9.9 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.0.1 \
            100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 ff02::1 ::ffff:10.0.0.1 \
            ::127.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1:: 2001::1";
        let public =
            "1.2.3.4 172.32.0.1 100.128.0.1 223.1.1.1 2606:4700::1 ::ffff:1.2.3.4 64:ff9b::1.2.3.4";
        private
            .split_whitespace()
            .for_each(|address| assert!(!is_public(address.parse().unwrap()), "{address}"));
        public
            .split_whitespace()
            .for_each(|address| assert!(is_public(address.parse().unwrap()), "{address}"));
    }
}
