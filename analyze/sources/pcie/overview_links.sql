-- The links of run ?1, as a ranking. A link goes by the address of its lower end, so that a PMU's count
-- and the card's own are known to be of one link. The PMU's is then used. A share is the mean of the
-- time in which the capacity was known.
WITH links AS MATERIALIZED (
	SELECT DISTINCT port, device, rtrim(endpoint, '0123456789') AS card
	FROM pcie_link_states WHERE recording = ?1
), counted AS MATERIALIZED (
	SELECT coalesce((SELECT min(device) FROM links WHERE port = root_port), device, root_port, root_bus,
			'die' || die || '/' || pmu) AS link, flow, labels, known_ns, share, bytes
	FROM (SELECT die, pmu, root_bus, root_port, max(device) AS device, flow, max(labels) AS labels,
		sum(dt_ns) AS known_ns, total(bytes) AS bytes,
		sum(utilization * dt_ns) / sum(iif(utilization NOT NULL, dt_ns, NULL)) AS share
	      FROM pcie_links_by_minute WHERE recording = ?1 AND bytes NOT NULL
	      GROUP BY die, pmu, root_bus, root_port, flow)
), counters AS (
	SELECT address, rtrim(address, '0123456789') AS card, flow, max(label) AS label,
		sum(dt_ns) AS known_ns, total(bytes) AS bytes,
		sum(utilization * dt_ns) / sum(iif(utilization NOT NULL, dt_ns, NULL)) AS share
	FROM pcie_device_bytes_by_minute WHERE recording = ?1 AND bytes NOT NULL
	GROUP BY address, basis, flow
), cards AS ( -- the functions of a card, and their kinds of counter, share its link
	SELECT coalesce((SELECT min(device) FROM links l WHERE l.card = c.card), min(address)) AS link,
		flow, group_concat(DISTINCT label) AS labels, max(known_ns) AS known_ns,
		sum(share * known_ns) / max(known_ns) AS share, total(bytes) AS bytes
	FROM counters c GROUP BY card, flow
)
SELECT link, flow, coalesce(nullif(labels, ''), link), known_ns, share * known_ns, bytes
FROM (SELECT * FROM counted UNION ALL SELECT * FROM cards WHERE link NOT IN (SELECT link FROM counted))
