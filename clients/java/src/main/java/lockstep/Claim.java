package lockstep;

import java.util.List;

/**
 * The right to fill one key, which any invalidation takes away: a lease, or else a note. It holds
 * for a value from a snapshot that opened after the moment {@code made}.
 */
record Claim(String key, String token, List<Entry.Stamp> stamps, long made, boolean isLease) {}
