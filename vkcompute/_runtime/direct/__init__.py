"""The runtime that talks to Vulkan itself."""
