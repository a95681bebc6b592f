// Not installed for the check, so what they export has any type.
declare module "bullmq";
declare module "redis";
