package lockstep;

import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.Collection;
import java.util.Collections;
import java.util.Objects;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.Advisor;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.cache.interceptor.BeanFactoryCacheOperationSourceAdvisor;
import org.springframework.cache.interceptor.CacheOperation;
import org.springframework.cache.interceptor.CacheOperationSource;
import org.springframework.cache.interceptor.CacheableOperation;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Role;
import org.springframework.core.Ordered;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.transaction.ConfigurableTransactionManager;
import org.springframework.transaction.ReactiveTransactionManager;

/** Gives a Spring Boot application a {@link Lockstep}, and switches the caches that it names. */
@AutoConfiguration
@EnableConfigurationProperties
final class LockstepAutoConfiguration {
  private static final boolean HAS_REACTOR = UnitOfWork.isPresent("reactor.core.publisher.Mono");

  @Bean
  @ConfigurationProperties(prefix = "lockstep", ignoreUnknownFields = false)
  LockstepOptions lockstepOptions() {
    return new LockstepOptions();
  }

  @Bean
  @ConditionalOnMissingBean
  Lockstep lockstep(RedisConnectionFactory connections, LockstepOptions options) {
    return new Lockstep(connections, options);
  }

  @Bean
  static CacheManagerSwitch lockstepCacheManagerSwitch(ListableBeanFactory beans) {
    return new CacheManagerSwitch(beans);
  }

  @Bean
  SmartInitializingSingleton lockstepReactiveTransactions(ListableBeanFactory beans) {
    return () -> {
      for (var manager : beans.getBeansOfType(ReactiveTransactionManager.class).values()) {
        if (manager instanceof ConfigurableTransactionManager configurable) {
          for (Lockstep client : beans.getBeansOfType(Lockstep.class).values()) {
            configurable.addListener(client.reactiveTransactions);
          }
        }
      }
    };
  }

  /** Surrounds Spring's cache interceptor with an {@link Invocation}. */
  @Bean
  @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
  @ConditionalOnBean(name = "cacheOperationSource")
  static Advisor lockstepInvocationAdvisor(
      CacheOperationSource cacheOperationSource, ObjectProvider<LockstepOptions> options) {
    var advisor = new BeanFactoryCacheOperationSourceAdvisor();
    advisor.setCacheOperationSource(cacheOperationSource);
    advisor.setOrder(Ordered.HIGHEST_PRECEDENCE);
    advisor.setAdvice(
        (MethodInterceptor)
            call -> {
              Invocation invocation = Invocation.begin(() -> onlyReads(cacheOperationSource, call));
              try (invocation) {
                Object result = call.proceed();
                return HAS_REACTOR
                        && ReactiveTransactions.Reads.isReactive(result)
                        && readsFenced(cacheOperationSource, call, options.getObject())
                    ? ReactiveTransactions.Reads.refuseInTransaction(
                        result, call.getMethod().getName())
                    : result;
              }
            });
    return advisor;
  }

  private static boolean onlyReads(CacheOperationSource source, MethodInvocation call) {
    return operations(source, call).stream().allMatch(CacheableOperation.class::isInstance);
  }

  private static boolean readsFenced(
      CacheOperationSource source, MethodInvocation call, LockstepOptions options) {
    return operations(source, call).stream()
        .filter(CacheableOperation.class::isInstance)
        .anyMatch(operation -> !Collections.disjoint(operation.getCacheNames(), options.caches));
  }

  /** The advisor is given only methods that have some. */
  private static Collection<CacheOperation> operations(
      CacheOperationSource source, MethodInvocation call) {
    Class<?> target = AopProxyUtils.ultimateTargetClass(call.getThis());
    return Objects.requireNonNull(source.getCacheOperations(call.getMethod(), target));
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(MeterBinder.class)
  static final class WithMicrometer {
    @Bean
    MeterBinder lockstepMeters(ListableBeanFactory beans) {
      return new Meters(beans);
    }
  }
}
