"""The columns of flow logs' channels, in plain words and units."""

from dsmeans.clustering.columns import Column
from dsmeans.report.shown_columns import ShownColumn, shown_columns

# All are natural logarithms, so that a spread, restored, is a factor.
_NAMES = {
    "log_flows_per_hour_mean": "Calls per hour",
    "log_packets_per_flow_mean": "Packets per call",
    "log_bytes_per_packet_mean": "Packet size (bytes)",
    "log_bytes_per_second_mean": "Speed (bytes/s)",
    "log_flows_per_hour_spread": "Variation in timing (×)",
    "log_packets_per_flow_spread": "Variation in packets (×)",
    "log_bytes_per_packet_spread": "Variation in packet size (×)",
    "log_bytes_per_second_spread": "Variation in speed (×)",
}


def are_channels(names: tuple[str, ...]) -> bool:
    return set(names) == set(_NAMES)


def columns_for(columns: tuple[Column, ...]) -> list[ShownColumn]:
    if not are_channels(tuple(column.name for column in columns)):
        return shown_columns(columns)
    return [ShownColumn(_NAMES[c.name], _NAMES[c.name], "log") for c in columns]
