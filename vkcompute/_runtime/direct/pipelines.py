"""Compute pipelines, made on first use."""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from ..._base.lru import LruCache
from ..._base.progress import progress
from ..api import Functions, ffi, vk
from ..info import DeviceInfo
from ..interface import Dispatch, Shader
from .crew import Crew
from .disk_cache import DiskCache
from .memory import DESCRIPTOR
from .ownership import Owner

_CACHED_PIPELINES = 1024
_MOST_PUSH_DESCRIPTORS = 32  # what every driver with the extension allows
_REQUIRE_FULL_SUBGROUPS = 2  # a stage flag that the `vulkan` package lacks
_CACHE_HEADER_BYTES = 32  # all that a driver returns if it caches nothing


class PipelineLayout(NamedTuple):
    """Shared by all shaders with the same number of buffers."""

    handle: Any
    set_layout: Any
    template: Any
    """Fills the descriptors from packed `VkDescriptorBufferInfo` records."""
    pushes_descriptors: bool


class Pipeline(NamedTuple):
    handle: Any
    layout: PipelineLayout
    token: object


class Pipelines:
    def __init__(
        self, api: Functions, info: DeviceInfo, owner: Owner, disk: DiskCache | None, crew: Crew
    ) -> None:
        self._crew = crew
        self._disk = disk
        self._api = api
        self._info = info
        self._owner = owner
        self._layouts: dict[int, PipelineLayout] = {}
        self._pipelines: LruCache[Shader, Pipeline] = LruCache(_CACHED_PIPELINES)

    def get(self, dispatches: Sequence[Dispatch]) -> list[Pipeline]:
        """The new ones are compiled side by side, each as soon as this thread has linked it."""
        found = {d.shader: self._pipelines.find(d.shader) for d in dispatches}
        pipelines = {shader: pipeline for shader, pipeline in found.items() if pipeline}
        new = {d.shader: self._layout(d) for d in dispatches if d.shader not in pipelines}
        handles = self._compile_all(new) if new else []
        for (shader, layout), handle in zip(new.items(), handles, strict=True):
            token = self._owner.own(partial(self._api.destroy, "Pipeline", handle))
            pipelines[shader] = self._pipelines.remember(shader, Pipeline(handle, layout, token))
        return [pipelines[dispatch.shader] for dispatch in dispatches]

    def _compile_all(self, layouts: dict[Shader, PipelineLayout]) -> list[Any]:
        def job(shader: Shader, code: bytes) -> Any:
            handle = self._compile(shader, code, layouts[shader])
            advance(1)
            return handle

        with progress("compiling kernels", len(layouts)) as advance:
            return self._crew.run(partial(job, shader, shader.spirv()) for shader in layouts)

    def _layout(self, dispatch: Dispatch) -> PipelineLayout:
        if (bindings := len(dispatch.bindings)) not in self._layouts:
            self._layouts[bindings] = self._create_layout(bindings)
        return self._layouts[bindings]

    def _create_layout(self, bindings: int) -> PipelineLayout:
        push = "push_descriptors" in self._info.features and bindings <= _MOST_PUSH_DESCRIPTORS
        storage = {"descriptorType": vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, "descriptorCount": 1}
        stage = vk.VK_SHADER_STAGE_COMPUTE_BIT
        set_info = vk.VkDescriptorSetLayoutCreateInfo(
            flags=vk.VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR if push else 0,
            pBindings=[
                vk.VkDescriptorSetLayoutBinding(binding=i, stageFlags=stage, **storage)
                for i in range(bindings)
            ],
        )
        set_layout = self._api.create("DescriptorSetLayout", set_info)
        push_range = vk.VkPushConstantRange(stage, 0, self._info.limits.push_constant_bytes)
        layout_info = vk.VkPipelineLayoutCreateInfo(
            pSetLayouts=[set_layout], pPushConstantRanges=[push_range]
        )
        handle = self._api.create("PipelineLayout", layout_info)
        template_info = vk.VkDescriptorUpdateTemplateCreateInfo(
            pDescriptorUpdateEntries=[
                vk.VkDescriptorUpdateTemplateEntry(
                    dstBinding=i, offset=i * DESCRIPTOR.size, stride=DESCRIPTOR.size, **storage
                )
                for i in range(bindings)
            ],
            templateType=vk.VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_PUSH_DESCRIPTORS_KHR
            if push
            else vk.VK_DESCRIPTOR_UPDATE_TEMPLATE_TYPE_DESCRIPTOR_SET,
            descriptorSetLayout=set_layout,
            pipelineBindPoint=vk.VK_PIPELINE_BIND_POINT_COMPUTE,
            pipelineLayout=handle,
        )
        template = self._api.create("DescriptorUpdateTemplate", template_info)
        return PipelineLayout(handle, set_layout, template, push)

    def _compile(self, shader: Shader, code: bytes, layout: PipelineLayout) -> Any:
        module_info = vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code)
        module = self._api.create("ShaderModule", module_info)
        constants = ffi.from_buffer(array("I", shader.constants))
        specialization = vk.VkSpecializationInfo(
            pMapEntries=[
                vk.VkSpecializationMapEntry(i, 4 * i, 4) for i in range(len(shader.constants))
            ]
            or None,
            dataSize=len(constants),
            pData=constants,
        )
        width: dict[str, Any] = {}
        if shader.subgroup_size and "subgroup_size_control" in self._info.features:
            width["flags"] = _REQUIRE_FULL_SUBGROUPS
            width["pNext"] = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(
                requiredSubgroupSize=shader.subgroup_size
            )
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=vk.VK_SHADER_STAGE_COMPUTE_BIT,
            module=module,
            pName="main",
            pSpecializationInfo=specialization,
            **width,
        )
        info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout.handle)
        source = code + repr((shader.constants, shader.subgroup_size)).encode()
        try:
            with self._cache(source) as cache:
                return self._api.create_pipeline(info, cache)
        finally:
            self._api.destroy("ShaderModule", module)

    @contextmanager
    def _cache(self, source: bytes) -> Iterator[Any]:
        """A `VkPipelineCache` for one pipeline: read from disk, or else written there after."""
        if self._disk is None:
            yield ffi.NULL
            return
        path = self._disk.path(source)
        saved = self._disk.read(path)
        info = vk.VkPipelineCacheCreateInfo(
            initialDataSize=len(saved), pInitialData=ffi.from_buffer(saved) if saved else None
        )
        cache = self._api.create("PipelineCache", info)
        try:
            yield cache
            if not saved and len(data := self._cache_data(cache)) > _CACHE_HEADER_BYTES:
                self._disk.write(path, data)
        finally:
            self._api.destroy("PipelineCache", cache)

    def _cache_data(self, cache: Any) -> bytes:
        api, size = self._api, ffi.new("size_t*")
        if api.vkGetPipelineCacheData(api.handle, cache, size, ffi.NULL):
            return b""
        data = bytearray(size[0])
        if api.vkGetPipelineCacheData(api.handle, cache, size, ffi.from_buffer(data)):
            return b""
        return bytes(data[: size[0]])

    def close(self) -> None:
        self._pipelines.clear()
        for layout in self._layouts.values():
            self._api.destroy("DescriptorUpdateTemplate", layout.template)
            self._api.destroy("PipelineLayout", layout.handle)
            self._api.destroy("DescriptorSetLayout", layout.set_layout)
