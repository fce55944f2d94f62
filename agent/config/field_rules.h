/* What the text fields take. Each gives NULL if the text will do, else what is wanted instead. */
#pragma once

typedef const char *FieldRule(const char *text);

FieldRule wants_version;
FieldRule wants_sha256;
FieldRule wants_location;
FieldRule wants_s3_prefix;
FieldRule wants_path;
FieldRule wants_word;
FieldRule wants_mig_profile;
FieldRule wants_directory;
FieldRule wants_dns_label;
FieldRule wants_mount_path;
FieldRule wants_glob;
FieldRule wants_secret_name;

FieldRule wants_pool_name;
FieldRule wants_instance_type;
FieldRule wants_karpenter_duration;
FieldRule wants_iam_name;
FieldRule wants_subnet;
FieldRule wants_security_group;
FieldRule wants_capacity_reservation;
FieldRule wants_placement_group;
FieldRule wants_ami;
FieldRule wants_volume_size;
FieldRule wants_arn_or_id;
FieldRule wants_tarball;
